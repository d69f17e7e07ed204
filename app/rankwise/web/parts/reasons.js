// Why an item is on a personal list.

import { html } from "../dom.js";
import { itemName } from "./links.js";

const ITEMS_NAMED = 2;

/** For an entry that names none of the user's own items. */
const REASONS = {
  history: "Fits this user’s history",
  viewed: "The user has looked at it",
  trending: "Popular now",
  content: "New, and chosen by its description",
};

export function reasonNote(dataset, { reason, because }) {
  if (!because?.length) return reason && html("p.hint", REASONS[reason]);
  const withRating = (own) => itemName(own) + (dataset.events || own.rating === null ? "" : ` (${own.rating})`);
  return html("p.hint", `Because of ${because.slice(0, ITEMS_NAMED).map(withRating).join(" and ")}`);
}
