// The frame around a dataset's tabs, which keeps its state fresh.

import { Dataset, expectsModel } from "../dataset.js";
import { fill, html } from "../dom.js";
import { counted } from "../format.js";
import { empty } from "../parts/blocks.js";
import { live } from "../parts/live.js";
import { fitStatus, modelAge } from "../parts/status.js";
import { poll } from "../poll.js";
import { lookupTab } from "./lookup.js";
import { modelsTab } from "./models.js";
import { rankTab } from "./rank.js";
import { fitsOnPage, tableTab } from "./table.js";

const TABS = {
  table: { label: "Table", draw: tableTab, offered: fitsOnPage },
  rank: { label: "Choose a rank", draw: rankTab, needsModel: true },
  lookup: { label: "Look up", draw: lookupTab },
  models: { label: "Models", draw: modelsTab },
};

export function datasetPage(route, left) {
  const dataset = new Dataset(route.dataset);
  const page = live(async () => {
    await dataset.refresh();
    const offered = Object.keys(TABS).filter((tab) => TABS[tab].offered?.(dataset.state) ?? true);
    const current = offered.includes(route.tab) ? route.tab : offered[0];
    return html("div.stack",
      heading(dataset, left),
      html("nav.tabs", { "aria-label": "Dataset" }, offered.map((tab) =>
        html("a", { href: dataset.href({ tab }), "aria-current": tab === current && "page" }, TABS[tab].label))),
      body(dataset, TABS[current], route));
  });
  return html("div", html("a.back", { href: "#" }, "← Datasets"), page);
}

function heading(dataset, left) {
  const header = html("header.spread");

  function draw(trouble) {
    const { state } = dataset;
    const counts = [[state.users, "user"], [state.items, "item"], [state.ratings, dataset.events ? "event" : "rating"]];
    const failure = state.last_fit?.error && `The last fit failed: ${state.last_fit.error}`;
    const fresh = html("header.spread",
      html("div", html("h1", dataset.name), html("p.hint", counts.map((pair) => counted(...pair)).join(" · "))),
      html("div.inline", html("span.hint", modelAge(state)), fitStatus(state)),
      [trouble, failure].map((message) => message && html("p.notice.bad", message)));
    if (!fresh.isEqualNode(header)) fill(header, [...fresh.children]);
  }

  draw();
  dataset.watch((state) => state, draw);
  const refresh = () => dataset.refresh().then(draw, (error) => draw(error.message));
  poll(refresh, () => expectsModel(dataset.state), left);
  return header;
}

function body(dataset, tab, route) {
  const place = html("div.stack");
  const draw = () => fill(place, tab.needsModel && !dataset.state.model ? noModel(dataset) : tab.draw(dataset, route));
  if (tab.needsModel) dataset.watch((state) => !state.model, draw);
  return draw();
}

const noModel = ({ state }) =>
  state.ratings
    ? empty("The first model is on its way", "This page fills in when a worker has fitted it.")
    : empty("There is nothing to learn from yet", "Import a file on the Datasets page, and a model follows by itself.");
