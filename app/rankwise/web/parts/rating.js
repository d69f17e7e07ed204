// The control with which a user rates an item, or adds an event, and the removal of a rating.

import { html } from "../dom.js";
import { action, actionButton, confirmFirst } from "./actions.js";
import { itemName } from "./links.js";

const MOST_BUTTONS = 6;

/** `save(rating)` stores the rating, which is undefined for an event. */
export function ratingControl(dataset, entry, save) {
  const name = itemName(entry);
  if (dataset.events) return actionButton("Add event", save, { "aria-label": `Add event on ${name}` });
  const [min, max] = dataset.state.scale ?? [];
  if (Number.isInteger(min) && Number.isInteger(max) && max - min < MOST_BUTTONS) {
    const values = Array.from({ length: max - min + 1 }, (_, step) => min + step);
    return html("div.points", values.map((value) =>
      actionButton(value, () => save(value), {
        "aria-label": `Rate ${name} ${value}`,
        "aria-pressed": String(value === entry.observed),
      })));
  }
  const input = html("input", {
    type: "number", step: "any", required: true, min, max, value: entry.observed, "aria-label": `Rating of ${name}`,
  });
  return html("form.inline", { onsubmit: action(() => save(input.valueAsNumber)) },
    input, html("button", { "aria-label": `Rate ${name}` }, "Rate"));
}

export async function removeRating(dataset, user, entry, rating) {
  await confirmFirst(`Remove the rating of ${itemName(entry)}?`, `${user} gave it ${rating}.`, "Remove");
  await dataset.change("DELETE", "/ratings", { query: { user, item: entry.item } });
  return "The rating is removed.";
}
