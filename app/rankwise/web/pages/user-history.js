// A user's ratings or events, newest first, each of which can be removed.

import { may } from "../access.js";
import { path } from "../api.js";
import { html } from "../dom.js";
import { dateAndTime, number } from "../format.js";
import { actionButton, confirmFirst } from "../parts/actions.js";
import { card, empty, rows } from "../parts/blocks.js";
import { itemLink, itemName, toldApart } from "../parts/links.js";
import { paged } from "../parts/paged.js";
import { removeRating } from "../parts/rating.js";

const FIRST_PAGE = 8;

export const ratingsCard = (dataset, user) =>
  historyCard(dataset, user, "Ratings", (entry) => [
    [itemLink(dataset, entry), entry.timestamp && html("p.hint", dateAndTime(entry.timestamp))],
    html("strong", number(entry.rating)),
    removeButton(entry, () => removeRating(dataset, user, entry, entry.rating)),
  ]);

export function eventsCard(dataset, user) {
  async function remove(event) {
    await confirmFirst(`Remove this event on ${itemName(event)}?`, `${eventFacts(event)}. The user’s other events stay.`, "Remove");
    await dataset.change("DELETE", "/events", { query: { user, id: event.id } });
    return "The event is removed.";
  }
  return historyCard(dataset, user, "Events", (event) => [
    [itemLink(dataset, event), html("p.hint", { "data-id": event.id }, eventFacts(event))],
    removeButton(event, () => remove(event)),
  ]);
}

const eventFacts = ({ type, weight, timestamp }) =>
  [type ?? "purchase", weight !== 1 && `weight ${number(weight)}`, timestamp ? dateAndTime(timestamp) : "undated"].filter(Boolean).join(" · ");

const removeButton = (entry, work) =>
  may("write") && actionButton("Remove", work, { class: "quiet", "aria-label": `Remove ${itemName(entry)}` });

function historyCard(dataset, user, title, row) {
  const kind = title.toLowerCase();
  return card(title, "Newest first.", paged(dataset, kind, FIRST_PAGE, async (count) => {
    const { [kind]: entries, next_cursor: more } = await dataset.pages(path`/users/${user}/${kind}`, {}, count);
    return [entries.length ? rows(toldApart(entries).map(row)) : empty("Nothing yet", `This user has no ${kind}.`), more];
  }));
}
