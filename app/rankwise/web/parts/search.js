// The search box for items.

import { html } from "../dom.js";
import { kept, remember } from "../route.js";
import { empty, rows } from "./blocks.js";
import { idBesideTitle, itemName } from "./links.js";
import { paged } from "./paged.js";

const FIRST_MATCHES = 6;

/**
 * Returns a box and its matches, which `draw(entries)` turns into rows. The address keeps the words. With
 * `browse`, an empty box lists the catalogue.
 */
export function itemSearch(dataset, draw, { browse = true } = {}) {
  const box = kept("q", html("input", {
    type: "search", "aria-label": "Search items", placeholder: "Search items by title or id", maxlength: 1000,
  }));
  const matches = paged(dataset, "matches", FIRST_MATCHES, async (count) => {
    const q = box.value.trim();
    if (!q && !browse) return [];
    const { items, next_cursor: more } = await dataset.pages("/items", { q, include_hidden: true }, count);
    if (items.length) return [await draw(items), more];
    return [q ? empty("No item matches", "Try fewer words, or the exact id.") : empty("No items yet")];
  });
  box.addEventListener("input", () => {
    remember({ matches: null });
    matches.reload();
  });
  return [box, matches];
}

/** A search whose matches each have a button that says `verb`, and hands the item's id to `onPick`. */
export function itemPicker(dataset, verb, onPick) {
  function pick(item) {
    box.value = "";
    box.dispatchEvent(new Event("input"));
    onPick(item);
  }
  const choices = (entries) => rows(entries.map((entry) => [
    [itemName(entry), idBesideTitle(entry)],
    html("button", { type: "button", "aria-label": `${verb} ${itemName(entry)}`, onclick: () => pick(entry.item) }, verb),
  ]));
  const [box, matches] = itemSearch(dataset, choices, { browse: false });
  return [box, matches];
}
