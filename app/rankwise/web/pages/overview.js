// How a dataset is doing or, while it is empty, how to begin.

import { may } from "../access.js";
import { html } from "../dom.js";
import { card, rows } from "../parts/blocks.js";
import { curlBlock, jsonFlag } from "../parts/curl.js";
import { activityCard } from "./activity.js";
import { healthCard } from "./health.js";
import { importsCard } from "./imports.js";
import { qualityCard } from "./quality.js";
import { fitsOnPage } from "./table.js";

const hasRows = ({ ratings, events }) => ratings + events > 0;

export function overviewTab(dataset) {
  const state = dataset.follow(async () => html("div.stack", hasRows(dataset.state) ? figures(dataset) : firstSteps(dataset)), hasRows);
  return [state, importsCard(dataset)];
}

const figures = (dataset) => [
  fitsOnPage(dataset.state) && html("p.inline",
    html("a.button.primary", { href: dataset.href({ tab: "table" }) }, "Open the table"),
    html("span.hint", "This dataset is small enough to see and edit on one page.")),
  healthCard(dataset),
  html("div.halves", activityCard(dataset), qualityCard(dataset)),
];

function firstSteps(dataset) {
  const { feedback } = dataset.state;
  const hint = `There are no ${feedback} yet. Once there are, a model is fitted by itself, and this page shows how it is doing.`;
  if (!may("write")) return card("Get started", hint, html("p", "Adding them needs a write key."));

  const link = (tag, tab, text) => html(tag, { href: dataset.href({ tab }) }, text);
  const row = { user: "ann", item: "tea", ...(dataset.events ? { type: "purchase" } : { rating: dataset.state.scale?.[1] ?? 5 }) };
  return card("Get started", hint, rows([
    ["Load your history, such as an export of orders or ratings.", link("a.button.primary", "data", "Import a file")],
    fitsOnPage(dataset.state) && ["Or type a few ratings by hand.", link("a.button", "table", "Open the table")],
    [["Or have your site send each one as it happens:", curlBlock(dataset, `/${feedback}`, [jsonFlag(row)])]],
  ].filter(Boolean)));
}
