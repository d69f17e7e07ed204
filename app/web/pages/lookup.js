// Finds a user or an item.

import { path } from "../api.js";
import { html } from "../dom.js";
import { fixed, number } from "../format.js";
import { badge, card, empty, rows, searchBox, stats } from "../parts/blocks.js";
import { itemLink, itemName, userLink } from "../parts/links.js";
import { live } from "../parts/live.js";
import { servedNeighbors } from "../parts/neighbors.js";
import { userView } from "./user.js";

const SUGGESTIONS = 8;

export function lookupTab(dataset, { user, item }) {
  if (user) return [html("div.spread", html("h2.subject", `User ${user}`), userForm(dataset)), userView(dataset, user)];
  return html("div.halves", item ? itemView(dataset, item) : userFinder(dataset), itemFinder(dataset));
}

function userForm(dataset) {
  const input = html("input", { required: true, maxlength: 256, "aria-label": "User id", placeholder: "User id" });
  function onsubmit(event) {
    event.preventDefault();
    location.hash = dataset.href({ tab: "lookup", user: input.value });
  }
  return html("form.inline", { onsubmit }, input, html("button", "Look up"));
}

function userFinder(dataset) {
  const examples = live(async () => {
    const { users } = await dataset.get("/users", { limit: SUGGESTIONS });
    if (!users.length) return empty("No users yet", "A user begins with their first rating.");
    return rows(users.map((user) => [userLink(dataset, user)]));
  });
  return card("Find a user", "Enter an exact id or pick one. A new id shows what a newcomer gets.", userForm(dataset), examples);
}

function itemFinder(dataset) {
  const search = searchBox("Search items", () => matches.reload());
  const matches = live(async () => {
    const { items } = await dataset.get("/items", { q: search.value, limit: SUGGESTIONS, include_hidden: true });
    if (!items.length) return empty("No item matches", "Items are found by title, or by id if they have none.");
    return rows(items.map((entry) => [itemLink(dataset, entry), html("span.hint", entry.tags.slice(0, 3).join(", "))]));
  });
  return card("Find an item", "Search by words in the title.", search, matches);
}

function itemView(dataset, item) {
  const view = live(async () => {
    const entry = await dataset.get(path`/items/${item}`);
    return card(itemName(entry), `Item ${item}`,
      html("div.inline", entry.hidden && badge("Hidden", "warn"), entry.tags.map((tag) => badge(tag))),
      await reception(dataset, item),
      html("h3", "Similar items"),
      await servedNeighbors(dataset, "items", item));
  });
  dataset.watch((state) => state.model_version, view.reload);
  return view;
}

/** How many have rated an item that may be shown, and what a newcomer is expected to give it. */
async function reception(dataset, item) {
  const [{ items: [popular] }, { predictions: [guess] = [] }] = await Promise.all([
    dataset.get("/popular", { candidates: item }),
    dataset.events ? {} : dataset.post("/predictions", { items: [item] }),
  ]);
  return stats(...[
    popular && [dataset.events ? "Users" : "Ratings", number(popular.score), "as of the last fit"],
    guess && ["A newcomer would give it", fixed(guess.rating), guess.low != null && `likely ${fixed(guess.low)}–${fixed(guess.high)}`],
  ].filter(Boolean));
}
