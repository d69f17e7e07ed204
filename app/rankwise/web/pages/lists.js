// Any list, tried with rules. Nothing tried here is logged.

import { may } from "../access.js";
import { path, relabel } from "../api.js";
import { fill, html } from "../dom.js";
import { asText, significant } from "../format.js";
import { basisNote } from "../parts/basis.js";
import { card, empty, field, idInput, rows, select } from "../parts/blocks.js";
import { itemLink, itemName } from "../parts/links.js";
import { live } from "../parts/live.js";
import { paged } from "../parts/paged.js";
import { itemPicker } from "../parts/search.js";
import { currentRoute, kept, remember, rememberedList, rememberList } from "../route.js";
import { currentRules, RULE_LABELS, ruleFields } from "./list-rules.js";
import { saveScenarioCard } from "./scenario-save.js";

const FIRST_PAGE = 10;

/** `needs` is what the list is about. A `personal` one may fall back on popular items. */
const LISTS = {
  trending: { label: "Trending", url: () => "/trending" },
  popular: { label: "Popular", url: () => "/popular" },
  top: { label: "Top rated", url: () => "/top-rated", only: "ratings" },
  personal: { label: "For a user", needs: "user", url: (user) => path`/users/${user}/recommendations`, personal: true },
  again: { label: "For a user, again", needs: "user", url: (user) => path`/users/${user}/again` },
  similar: related("Similar to an item", "similar"),
  together: related("Goes with an item", "together"),
  next: related("Comes after an item", "next"),
  cart: { label: "For a cart", needs: "cart" },
};
const MISSING = { user: "Enter a user’s id", item: "Choose an item", cart: "Add an item to the cart" };

function related(label, kind) {
  return { label, needs: "item", url: (item) => path`/items/${item}/related`, query: { kind } };
}

export function listsTab(dataset) {
  const offered = Object.entries(LISTS).filter(([, { only }]) => !only || only === dataset.state.feedback);
  const kind = kept("list", select(Object.fromEntries(offered.map(([name, { label }]) => [name, label]))));
  const results = paged(dataset, "shown", FIRST_PAGE, (count) =>
    showList(dataset, LISTS[kind.value], count).catch(relabel(RULE_LABELS)));
  const subject = html("div.stack");
  const drawSubject = () => fill(subject, subjectFields(dataset, LISTS[kind.value].needs, results.reload));
  kind.addEventListener("change", () => {
    drawSubject();
    results.reload();
  });
  return html("div.columns.bench",
    card("Try a list", "Nothing tried here is stored or counted.", field("List", kind), drawSubject(), ruleFields(results.reload)),
    html("div.stack", card("The list", "Each item has its score beside it.", results), may("admin") && saveScenarioCard(dataset)));
}

function chosenItems(needs) {
  return needs === "cart" ? rememberedList("cart") : [currentRoute().item].filter(Boolean);
}

function subjectFields(dataset, needs, onchange) {
  if (!needs) return null;
  if (needs === "user") {
    const input = kept("user", idInput());
    input.addEventListener("change", onchange);
    return field("User id", input);
  }
  function choose(items) {
    if (needs === "cart") rememberList("cart", [...new Set(items)]);
    else remember({ item: items.at(-1) });
    chosen.reload();
    onchange();
  }
  const chip = (entry) => html("button.chip", {
    "aria-label": `Take out ${itemName(entry)}`,
    onclick: () => choose(chosenItems(needs).filter((item) => item !== entry.item)),
  }, itemName(entry), " ×");
  const describe = (item) => dataset.get(path`/items/${item}`).catch(() => ({ item }));
  const chosen = live(async () => {
    const entries = await Promise.all(chosenItems(needs).map(describe));
    return entries.length > 0 && html("div.inline", entries.map(chip));
  });
  return [chosen, itemPicker(dataset, needs === "cart" ? "Add" : "Choose", (item) => choose([...chosenItems(needs), item]))];
}

async function showList(dataset, { needs, url, query, personal }, count) {
  const [subject] = needs === "user" ? [currentRoute().user?.trim()] : chosenItems(needs);
  if (needs && !subject) return [empty(MISSING[needs])];
  const rules = currentRules();
  const list = url
    ? await dataset.pages(url(subject), { ...query, ...asQuery(rules) }, count)
    : await dataset.post("/recommendations", { ...rules, limit: count, ratings: chosenItems(needs).map((item) => ({ item })) });
  if (!list.items.length) return [empty("The list is empty", rules.filter && "Try a wider filter.")];
  const entries = list.items.map((entry) => [
    [itemLink(dataset, entry), metadata(entry)],
    html("span.hint", significant(entry.score)),
  ]);
  return [[rows(entries), (personal || !dataset.state.model) && basisNote(dataset, list)], list.next_cursor];
}

const asQuery = ({ fields, ...rules }) =>
  Object.fromEntries(Object.entries({ ...rules, fields: fields.join() }).filter(([, value]) => value).map(([name, value]) => [name, asText(value)]));

const metadata = ({ metadata }) =>
  metadata && html("p.hint", Object.entries(metadata).map(([name, value]) => `${name}: ${asText(value)}`).join(" · "));
