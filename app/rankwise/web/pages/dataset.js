// The frame around a dataset's tabs, which keeps its state fresh.

import { Dataset, expectsModel } from "../dataset.js";
import { fill, html } from "../dom.js";
import { counted } from "../format.js";
import { empty } from "../parts/blocks.js";
import { fitStatus, modelAge } from "../parts/status.js";
import { poll } from "../poll.js";
import { href, lastRoute } from "../route.js";
import { dataTab } from "./data.js";
import { listsTab } from "./lists.js";
import { lookupTab } from "./lookup.js";
import { modelsTab } from "./models.js";
import { overviewTab } from "./overview.js";
import { rankTab } from "./rank.js";
import { scenariosTab } from "./scenarios.js";
import { settingsTab } from "./settings.js";
import { fitsOnPage, tableTab } from "./table.js";

/** A tab that `resumes` holds unsaved work in its address, so its link leads back to that. */
const TABS = {
  overview: { label: "Overview", draw: overviewTab },
  table: { label: "Table", draw: tableTab, offered: fitsOnPage },
  rank: { label: "Choose a rank", draw: rankTab, needsModel: true },
  lookup: { label: "Look up", draw: lookupTab },
  lists: { label: "Try a list", draw: listsTab, resumes: true },
  scenarios: { label: "Scenarios", draw: scenariosTab },
  models: { label: "Models", draw: modelsTab },
  data: { label: "Import", draw: dataTab },
  settings: { label: "Settings", draw: settingsTab },
};

export async function datasetPage(route, left) {
  const dataset = new Dataset(route.dataset);
  await dataset.refresh();
  const offered = Object.keys(TABS).filter((tab) => TABS[tab].offered?.(dataset.state) ?? true);
  const current = offered.includes(route.tab) ? route.tab : offered[0];
  const linkTo = (tab) => (TABS[tab].resumes && tab !== current ? href(lastRoute(dataset.name, tab)) : dataset.href({ tab }));
  return [
    html("a.back", { href: "#" }, "← Datasets"),
    html("div.stack",
      heading(dataset, left),
      html("nav.tabs", { "aria-label": "Dataset" }, offered.map((tab) =>
        html("a", { href: linkTo(tab), "aria-current": tab === current && "page" }, TABS[tab].label))),
      body(dataset, TABS[current], route, left)),
  ];
}

function heading(dataset, left) {
  const trouble = html("p.notice.bad", { hidden: true });
  const report = (error) => (fill(trouble, error?.message).hidden = !error);
  poll(() => dataset.refresh().then(report, report), () => expectsModel(dataset.state), left);

  const header = dataset.follow(async () => {
    const { state } = dataset;
    const counts = [[state.users, "user"], [state.items, "item"], [state.ratings, dataset.events ? "event" : "rating"]];
    if (state.events && !dataset.events) counts.push([state.events, "event"]);
    return html("header.spread",
      html("div", html("h1", dataset.name), html("p.hint", counts.map((pair) => counted(...pair)).join(" · "))),
      html("div.inline", html("span.hint", modelAge(state)), fitStatus(state)),
      state.last_fit?.error && html("p.notice.bad", `The last fit failed: ${state.last_fit.error}`));
  }, (state) => [state, modelAge(state)]);
  return [header, trouble];
}

function body(dataset, { draw, needsModel }, route, left) {
  const isReady = (state) => !needsModel || Boolean(state.model);
  return dataset.follow(async () => html("div.stack", isReady(dataset.state) ? draw(dataset, route, left) : noModel(dataset)), isReady);
}

const noModel = (dataset) =>
  dataset.state.ratings
    ? empty("There is no model yet", "This page fills in when a worker has fitted one.")
    : empty("There is nothing to learn from yet", [html("a", { href: dataset.href({ tab: "data" }) }, "Import a file"), ", and a model follows by itself."]);
