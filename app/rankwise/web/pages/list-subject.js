// Which list is previewed, and for whom. The address holds the choice.

import { path } from "../api.js";
import { fill, html } from "../dom.js";
import { field, idInput, readId, select } from "../parts/blocks.js";
import { itemName } from "../parts/links.js";
import { live } from "../parts/live.js";
import { itemPicker } from "../parts/search.js";
import { currentRoute, kept, remember, rememberedList, rememberList } from "../route.js";
import { readBox } from "./option-kinds.js";

const PERSONAL = ["rank_by", "explain"];

/** `row` is a list's name in the API, `needs` is what it is about, and it `takes` those options that only some lists do. */
const LISTS = {
  personal: { label: "For a user", row: "recommendations", needs: "user", takes: PERSONAL },
  cart: { label: "For a guest or a cart", row: "recommendations", needs: "cart", takes: PERSONAL },
  related: { label: "Beside an item", row: "related", needs: "item", takes: ["kind"] },
  again: { label: "For a user, again", row: "again", needs: "user", takes: ["explain"] },
  trending: { label: "Trending", row: "trending", takes: ["days"], score: "The score counts recent users." },
  popular: { label: "Popular", row: "popular", takes: [], score: "The score is the number of users and guests." },
  top: { label: "Top rated", row: "top-rated", takes: [], only: "ratings", score: "The score is a cautious mean rating." },
};

/** Puts a user and an item into the address where it has none, so that every list has something to show. */
export async function chooseExamples(dataset, left) {
  const { user, item } = currentRoute();
  const [{ users = [] }, { items = [] }] = await Promise.all([
    user ? {} : dataset.get("/users", { limit: 1 }),
    item ? {} : dataset.get("/popular", { limit: 1 }),
  ]);
  if (!left.aborted) remember({ user: user ?? users[0], item: item ?? items[0]?.item });
}

/** Returns an `element`, the chosen `list()`, and `read()`, which gives that list with its `user`, `item` or `cart`. */
export function subjectForm(dataset, onChange, first = currentRoute().user ? "personal" : "trending") {
  const offered = Object.entries(LISTS).filter(([, { only }]) => !only || only === dataset.state.feedback);
  const menu = kept("list", select(Object.fromEntries(offered.map(([name, { label }]) => [name, label])), first));
  const userBox = kept("user", idInput({ required: false, placeholder: "a guest", onchange: onChange }));
  const userField = field("User id", userBox);
  const items = html("div.stack");

  function drawNeeds() {
    const { needs } = LISTS[menu.value];
    userField.hidden = needs === "cart";
    userBox.placeholder = needs === "user" ? "" : "a guest";
    fill(items, ["item", "cart"].includes(needs) && itemFields(dataset, needs, onChange));
  }
  menu.addEventListener("change", () => {
    drawNeeds();
    onChange();
  });
  drawNeeds();

  function read() {
    const list = LISTS[menu.value];
    const user = (list.needs !== "cart" && readBox(userBox, readId)) || undefined;
    const item = list.needs === "item" ? currentRoute().item : undefined;
    const cart = list.needs === "cart" ? rememberedList("cart").map((each) => ({ item: each })) : undefined;
    return { list, user, item, cart };
  }
  return { element: html("div.stack", html("div.twin", field("List", menu), userField), items), list: () => LISTS[menu.value], read };
}

function itemFields(dataset, needs, onChange) {
  const chosenItems = () => (needs === "cart" ? rememberedList("cart") : [currentRoute().item].filter(Boolean));
  function choose(items) {
    if (needs === "cart") rememberList("cart", [...new Set(items)]);
    else remember({ item: items.at(-1) });
    chosen.reload();
    onChange();
  }
  const chip = (entry) => html("button.chip", {
    type: "button",
    "aria-label": `Take out ${itemName(entry)}`,
    onclick: () => choose(chosenItems().filter((item) => item !== entry.item)),
  }, itemName(entry), " ×");
  const describe = (item) => dataset.get(path`/items/${item}`).catch(() => ({ item }));
  const chosen = live(async () => {
    const entries = await Promise.all(chosenItems().map(describe));
    return entries.length > 0 && html("div.inline", entries.map(chip));
  });
  return [chosen, itemPicker(dataset, needs === "cart" ? "Add" : "Choose", (item) => choose([...chosenItems(), item]))];
}
