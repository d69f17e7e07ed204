// Renames, hides or removes an item.

import { may } from "../access.js";
import { path } from "../api.js";
import { html } from "../dom.js";
import { action, actionButton, confirmFirst } from "../parts/actions.js";
import { card } from "../parts/blocks.js";
import { itemName } from "../parts/links.js";

const LONGEST_TITLE = 1000;

/** A region of its own, so that new counts do not redraw a title that is half typed. */
export const itemEditor = (dataset, item) =>
  may("write") && dataset.follow(async () => {
    const entry = await dataset.get(path`/items/${item}`).catch(unlessMissing);
    return entry && editorCard(dataset, entry);
  });

/** The item's own card says that it is missing. */
const unlessMissing = (error) => (error.code === "item_not_found" ? null : Promise.reject(error));

function editorCard(dataset, entry) {
  const write = (changes) => dataset.change("POST", "/items", { json: { item: entry.item, ...changes } });
  const title = html("input", { value: entry.title, maxlength: LONGEST_TITLE, "aria-label": "Title", placeholder: "Title" });

  async function rename() {
    await write({ title: title.value.trim() || null });
    return "The title is saved.";
  }

  async function toggleHidden() {
    await write({ hidden: !entry.hidden });
    return entry.hidden ? "It can be recommended again." : "It is kept off every list.";
  }

  async function remove() {
    await confirmFirst(`Remove ${itemName(entry)}?`,
      "Its ratings and events go with it, and cannot be brought back. To keep them, hide it instead.", "Remove");
    await dataset.call("DELETE", "/items", { query: { item: entry.item, purge: true } });
    location.replace(dataset.href({ tab: "lookup" }));
    return `${itemName(entry)} is removed.`;
  }

  return card("Change this item", "A hidden item is on no list, but keeps its ratings and events.",
    html("form.inline", { onsubmit: action(rename) }, title, html("button", "Rename")),
    html("div.inline",
      actionButton(entry.hidden ? "Show on lists" : "Hide from lists", toggleHidden),
      actionButton("Remove item", remove)));
}
