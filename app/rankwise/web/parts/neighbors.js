// Lists of the most alike users or items.

import { path } from "../api.js";
import { html } from "../dom.js";
import { fixed, percent } from "../format.js";
import { shareBar } from "./bars.js";
import { empty, rows } from "./blocks.js";
import { itemLink, toldApart, userLink } from "./links.js";

export const fetchNeighbors = (dataset, axis, id, query) => dataset.get(path`/${axis}/${id}/neighbors`, query);

/** `remark(id)` may add something after a name. */
export function neighborRows(dataset, axis, neighbors, remark = () => null) {
  if (!neighbors.length) return empty("No neighbours", "There is too little in common with any other.");
  const links = axis === "users"
    ? neighbors.map(({ id }) => userLink(dataset, id))
    : toldApart(neighbors.map(({ id, title }) => ({ item: id, title }))).map((entry) => itemLink(dataset, entry));
  return rows(neighbors.map(({ id, similarity }, place) => [
    [links[place], remark(id)],
    shareBar(similarity, fixed(similarity, 2)),
  ]));
}

/** The neighbours that the API serves by default, and what their rank costs. */
export async function servedNeighbors(dataset, axis, id) {
  if (!dataset.state.model) return empty("No neighbours yet", "They come with the first model.");
  const { neighbors, rank, precision_loss: loss } = await fetchNeighbors(dataset, axis, id);
  const cost = loss == null ? "" : `, which gets ${percent(loss)} of comparisons wrong`;
  return [
    neighborRows(dataset, axis, neighbors),
    html("p.hint", `At rank ${rank}${cost}. `, html("a", { href: dataset.href({ tab: "rank", axis }) }, "Choose a rank")),
  ];
}
