// All datasets, and the way to add one.

import { may } from "../access.js";
import { readPages } from "../api.js";
import { Dataset, expectsModel } from "../dataset.js";
import { html } from "../dom.js";
import { number } from "../format.js";
import { card, empty, idForm, select, stats } from "../parts/blocks.js";
import { live } from "../parts/live.js";
import { extent } from "../parts/paged.js";
import { fitStatus, modelAge } from "../parts/status.js";
import { poll } from "../poll.js";
import { href } from "../route.js";
import { uploadCard } from "./upload.js";

const FIRST_PAGE = 60;
const SCALES = { "[1, 5]": "Ratings from 1 to 5", "[1, 10]": "Ratings from 1 to 10", null: "Any number" };

export function homePage(left) {
  let known = [];
  const list = live(async () => {
    const { count, more } = extent("shown", FIRST_PAGE, () => list.reload());
    const { datasets, next_cursor: hasMore } = await readPages("/datasets", {}, count);
    known = datasets;
    if (datasets.length) return [html("div.tiles", datasets.map(tile)), hasMore && more];
    return empty("No datasets yet", may("write") && "Add a file below, or run “rankwise demo” for some samples.");
  });
  poll(list.reload, () => known.some(expectsModel), left);
  return html("div.stack",
    html("header", html("h1", "Datasets"), html("p.hint", "Each has its own ratings or events, settings and models.")),
    list,
    may("write") && uploadCard({ onImported: list.reload, left }),
    may("admin") && newTableCard());
}

function newTableCard() {
  const scale = select(SCALES);
  scale.ariaLabel = "Scale of the table";
  return card("Or start with an empty table", "For a few people to type their ratings into, such as of places for lunch.",
    html("div.inline", scale, idForm("Name of the table", "Start", (name) => startTable(name, JSON.parse(scale.value)))));
}

async function startTable(name, scale) {
  const dataset = new Dataset(name);
  // The scale is sent second, or it would change a dataset that already has this name.
  const { dataset_created: created } = await dataset.call("PUT", "", { json: {} });
  if (!created) throw new Error(`“${name}” exists already. Choose another name.`);
  await dataset.call("PUT", "", { json: { scale } });
  location.hash = dataset.href({ tab: "table" });
}

const tile = (state) =>
  html("article.card.tile",
    html("h2", html("a", { href: href({ dataset: state.name }) }, state.name)),
    stats(
      ["Users", number(state.users)],
      ["Items", number(state.items)],
      [state.feedback === "events" ? "Events" : "Ratings", number(state.ratings)]),
    html("div.spread", html("span.hint", modelAge(state)), fitStatus(state)));
