// The pieces that pages are laid out with.

import { html } from "../dom.js";

export const card = (title, hint, ...content) =>
  html("section.card", { "aria-label": title }, html("h2", title), hint && html("p.hint", hint), content);

export const empty = (title, advice) => html("div.empty", html("strong", title), advice && html("p", advice));

export const badge = (text, tone = "plain") => html(`span.badge.${tone}`, text);

export const field = (label, control) => html("label.field", html("span", label), control);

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

/** A row of exclusive choices. `options` maps values to labels, and the first starts chosen. */
export const segments = (name, options, onChoice) =>
  html("div.segments", { role: "radiogroup", "aria-label": name },
    Object.entries(options).map(([value, label], place) =>
      html("label",
        html("input", { type: "radio", name, checked: place === 0, onchange: () => onChoice(value) }),
        label)));

export const searchBox = (label, oninput) =>
  html("input", { type: "search", "aria-label": label, placeholder: label, maxlength: 1000, oninput });
