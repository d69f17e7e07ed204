// The rules of a list being tried. The address holds them.

import { fill, html } from "../dom.js";
import { field } from "../parts/blocks.js";
import { numberInput, readNumber } from "../parts/numbers.js";
import { currentRoute, kept, rememberedList, rememberList } from "../route.js";

const MOST_PAIRS = 8;

/** What the page calls each rule. */
export const RULE_LABELS = { filter: "Filter", boost: "Boosts", max_per: "At most, of each kind", diversity: "Diversity", fields: "Show metadata" };

/** The rules in the address, as the API takes them. */
export function currentRules() {
  const { filter, diversity, fields = "" } = currentRoute();
  return {
    filter: filter?.trim() || null,
    boost: rememberedList("boost").map(([when, by]) => ({ when, by: readNumber(String(by)) })),
    max_per: Object.fromEntries(rememberedList("max_per").map(([key, most]) => [key, readNumber(String(most))])),
    diversity: Number(diversity) || null,
    fields: fields.split(",").map((name) => name.trim()).filter(Boolean),
  };
}

/** The other way round: the address that tries a scenario's rules. */
export const rulesRoute = ({ filter, boost, max_per, diversity, fields }) => ({
  filter,
  boost: boost.length && JSON.stringify(boost.map(({ when, by }) => [when, by])),
  max_per: Object.keys(max_per).length && JSON.stringify(Object.entries(max_per)),
  diversity,
  fields: fields.join(", "),
});

export function ruleFields(onchange) {
  const diversity = kept("diversity", html("input", { type: "range", min: 0, max: 1, step: 0.05, value: 0 }));
  const amount = html("output", diversity.value);
  diversity.addEventListener("input", () => fill(amount, diversity.value));
  const text = (key, placeholder) => kept(key, html("input", { placeholder, autocapitalize: "off", spellcheck: "false" }));
  return html("div.stack", { onchange },
    field(RULE_LABELS.filter, text("filter", "price < 20 AND 'sale' IN tags"), "A condition on metadata, title and tags, as in SQL."),
    pairs("boost", RULE_LABELS.boost, ["Boost when", "stock > 3"], ["Boost by", 2], "Multiplies the scores of the items that meet a condition."),
    pairs("max_per", RULE_LABELS.max_per, ["Limit each", "brand"], ["Limit to", 2], "So many items for each value of a metadata key, or of tags."),
    field([RULE_LABELS.diversity, " ", amount], diversity, "Gives up relevance to avoid items that are alike."),
    field(RULE_LABELS.fields, text("fields", "price, brand")));
}

/** Rows of a text and a number. A blank row follows the last, for the next pair. */
function pairs(key, title, [textLabel, placeholder], [numberLabel, usual], hint) {
  const row = ([text, amount] = ["", usual]) =>
    html("div.pair",
      html("input", { "aria-label": textLabel, placeholder, value: text, autocapitalize: "off", spellcheck: "false" }),
      numberInput({ "aria-label": numberLabel, value: amount }));
  function onchange() {
    const typed = [...list.children].map(({ children: [text, amount] }) => [text.value.trim(), amount.value]);
    rememberList(key, typed.filter(([text]) => text));
    if (typed.at(-1)[0] && typed.length < MOST_PAIRS) list.append(row());
  }
  const list = html("div.field", { onchange }, rememberedList(key).map(row), row());
  return html("div.field", { role: "group", "aria-label": title }, html("span", title), list, html("p.hint", hint));
}
