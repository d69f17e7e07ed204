// All datasets, and the way to add one.

import { call } from "../api.js";
import { expectsModel } from "../dataset.js";
import { html } from "../dom.js";
import { number } from "../format.js";
import { empty, stats } from "../parts/blocks.js";
import { live } from "../parts/live.js";
import { fitStatus, modelAge } from "../parts/status.js";
import { poll } from "../poll.js";
import { href } from "../route.js";
import { uploadCard } from "./upload.js";

const PAGE = 60;

export function homePage(left) {
  let limit = PAGE;
  let known = [];
  let tiles = null;

  function showMore() {
    limit += PAGE;
    list.reload();
  }

  const list = live(async () => {
    const { datasets, next_cursor: more } = await call("GET", "/datasets", { query: { limit } });
    known = datasets;
    if (!datasets.length) {
      return empty("No datasets yet", "Add a file of ratings below, or run “rankwise demo” for two samples.");
    }
    const fresh = html("div.tiles", datasets.map(tile), more && html("button", { onclick: showMore }, "Show more"));
    // Unchanged tiles stay, or a poll could swallow a click.
    if (!fresh.isEqualNode(tiles)) tiles = fresh;
    return tiles;
  });
  poll(list.reload, () => known.some(expectsModel), left);
  return html("div.stack",
    html("header", html("h1", "Datasets"), html("p.hint", "Each has its own ratings, settings and models.")),
    list,
    uploadCard((name) => known.find((state) => state.name === name), list.reload, left));
}

const tile = (state) =>
  html("article.card.tile",
    html("h2", html("a", { href: href({ dataset: state.name }) }, state.name)),
    stats(
      ["Users", number(state.users)],
      ["Items", number(state.items)],
      [state.feedback === "events" ? "Events" : "Ratings", number(state.ratings)]),
    html("div.spread", html("span.hint", modelAge(state)), fitStatus(state)));
