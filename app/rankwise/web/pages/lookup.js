// Finds a user or an item.

import { html } from "../dom.js";
import { badge, card, rows } from "../parts/blocks.js";
import { idBesideTitle, itemLink } from "../parts/links.js";
import { itemSearch } from "../parts/search.js";
import { itemEditor } from "./item-editor.js";
import { itemView } from "./item.js";
import { userFinder, userForm } from "./user-search.js";
import { userView } from "./user.js";

export function lookupTab(dataset, { user, item }) {
  if (user) return [html("div.spread", html("h2.subject", `User ${user}`), userForm(dataset)), userView(dataset, user)];
  if (item) return html("div.halves", itemView(dataset, item), html("div.stack", itemEditor(dataset, item), itemFinder(dataset)));
  return html("div.halves", userFinder(dataset), itemFinder(dataset));
}

const itemFinder = (dataset) =>
  card("Find an item", "An exact id or title comes first.", itemSearch(dataset, (items) =>
    rows(items.map((entry) => [
      [itemLink(dataset, entry), idBesideTitle(entry), entry.hidden && badge("Hidden", "warn")],
      html("span.hint", entry.tags.slice(0, 3).join(", ")),
    ]))));
