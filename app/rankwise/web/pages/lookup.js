// Finds a user or an item.

import { path } from "../api.js";
import { html } from "../dom.js";
import { asText, fixed, number } from "../format.js";
import { badge, card, empty, facts, idForm, rows, stats } from "../parts/blocks.js";
import { itemLink, itemName, userLink } from "../parts/links.js";
import { servedNeighbors } from "../parts/neighbors.js";
import { paged } from "../parts/paged.js";
import { itemSearch } from "../parts/search.js";
import { userView } from "./user.js";

const FIRST_USERS = 6;

export function lookupTab(dataset, { user, item }) {
  if (user) return [html("div.spread", html("h2.subject", `User ${user}`), userForm(dataset)), userView(dataset, user)];
  return html("div.halves", item ? itemView(dataset, item) : userFinder(dataset), itemFinder(dataset));
}

const userForm = (dataset) =>
  idForm("User id", "Look up", (user) => {
    location.hash = dataset.href({ tab: "lookup", user });
  });

function userFinder(dataset) {
  const examples = paged(dataset, "users", FIRST_USERS, async (count) => {
    const { users, next_cursor: more } = await dataset.pages("/users", {}, count);
    if (!users.length) return [empty("No users yet", "A user begins with their first rating or event.")];
    return [rows(users.map((user) => [userLink(dataset, user)])), more];
  });
  return card("Find a user", "Enter an exact id or pick one. A new id shows what a newcomer gets.", userForm(dataset), examples);
}

const itemFinder = (dataset) =>
  card("Find an item", "An exact id or title comes first.", itemSearch(dataset, (items) =>
    rows(items.map((entry) => [
      [itemLink(dataset, entry), entry.hidden && badge("Hidden", "warn")],
      html("span.hint", entry.tags.slice(0, 3).join(", ")),
    ]))));

function itemView(dataset, item) {
  return dataset.follow(async () => {
    const entry = await dataset.get(path`/items/${item}`);
    return card(itemName(entry), `Item ${item}`,
      html("div.inline", entry.hidden && badge("Hidden", "warn"), entry.tags.map((tag) => badge(tag))),
      entry.metadata && facts(Object.entries(entry.metadata).map(([name, value]) => [name, asText(value)])),
      dataset.state.model && (await reception(dataset, item)),
      html("h3", "Similar items"),
      await servedNeighbors(dataset, "items", item));
  });
}

/** How many have rated an item that may be shown, and what a newcomer is expected to give it. */
async function reception(dataset, item) {
  const [{ items: [popular] }, { predictions: [guess] = [] }] = await Promise.all([
    dataset.get("/popular", { candidates: item }),
    dataset.events ? {} : dataset.post("/predictions", { items: [item] }),
  ]);
  return stats(...[
    popular && dataset.events && ["Users and guests", number(popular.score), "each guest’s session counts as one"],
    popular && !dataset.events && ["Ratings", number(popular.score)],
    guess && ["A newcomer would give it", fixed(guess.rating), guess.low != null && `likely ${fixed(guess.low)}–${fixed(guess.high)}`],
  ].filter(Boolean));
}
