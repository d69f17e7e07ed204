// The pieces that pages are laid out with.

import { html } from "../dom.js";
import { currentRoute, remember } from "../route.js";
import { action } from "./actions.js";

export const card = (title, hint, ...content) =>
  html("section.card", { "aria-label": title }, html("h2", title), hint && html("p.hint", hint), content);

export const empty = (title, advice) => html("div.empty", html("strong", title), advice && html("p", advice));

export const badge = (text, tone = "plain") => html(`span.badge.${tone}`, text);

export const field = (label, control, hint) =>
  html("div.field", html("label.field", html("span", label), control), hint && html("p.hint", hint));

/** `options` maps values to labels. */
export const select = (options, chosen) =>
  html("select", Object.entries(options).map(([value, label]) => html("option", { value, selected: value === chosen }, label)));

/** For an id or a name. Trim its value, or a stray space would make a lookalike. */
export const idInput = (attributes) =>
  html("input", { required: true, maxlength: 256, pattern: ".*\\S.*", autocapitalize: "off", ...attributes });

/** The id in `text`, unless the service would refuse it. */
export function readId(text) {
  const id = text.trim();
  if (id === "." || id === "..") throw new Error(`“${id}” cannot be a name. Add a letter or a digit.`);
  if (/\p{Cc}/u.test(id)) throw new Error("This holds a tab or another hidden character. Type it again without.");
  return id;
}

/** One id and a button, for the work of an `action`. */
export function idForm(label, verb, work) {
  const input = idInput({ "aria-label": label, placeholder: label });
  async function submit() {
    const typed = input.value;
    const message = await work(readId(typed));
    if (input.value === typed) input.value = "";
    return message;
  }
  return html("form.inline", { onsubmit: action(submit) }, input, html("button", verb));
}

/** Pairs of a label and a text. Those with no text are left out. */
export const facts = (pairs) => html("dl.facts", pairs.map(([label, text]) => (text ? [html("dt", label), html("dd", text)] : null)));

export const stats = (...figures) =>
  html("dl.stats", figures.map(([label, value, note]) =>
    html("div", html("dt", label), html("dd.value", value), note && html("dd.hint", note))));

/** A list whose rows each have a main part, and others at the end. */
export const rows = (entries) =>
  html("ul.rows", entries.map(([main, ...ends]) => html("li", html("div.grow", main), ends)));

/** Each row starts with its heading. */
export const table = (label, headings, body) =>
  html("div.scroll", { tabindex: 0, role: "group", "aria-label": label },
    html("table",
      html("thead", html("tr", headings.map((heading) => html("th", { scope: "col" }, heading)))),
      html("tbody", body.map(([heading, ...cells]) =>
        html("tr", html("th", { scope: "row" }, heading), cells.map((cell) => html("td", cell)))))));

/** A table with too many columns for a phone, where each row becomes a block and each cell shows its heading. */
export function wideTable(label, headings, body) {
  const element = table(label, headings, body);
  element.classList.add("wide");
  for (const cell of element.querySelectorAll("td")) cell.dataset.heading = headings[cell.cellIndex];
  return element;
}

/** A row of exclusive choices, with a `value` that the address keeps under `key`. `options` maps values to labels. */
export function segments(key, name, options, onChoice) {
  const values = Object.keys(options);
  const value = values.includes(currentRoute()[key]) ? currentRoute()[key] : values[0];
  function choose(chosen) {
    group.value = chosen;
    remember({ [key]: chosen });
    onChoice();
  }
  const group = html("div.segments", { role: "radiogroup", "aria-label": name }, values.map((each) =>
    html("label", html("input", { type: "radio", name, checked: each === value, onchange: () => choose(each) }), options[each])));
  return Object.assign(group, { value });
}
