// When the next fit is due, and each version's quality beside its baseline.

import { isFitting } from "../dataset.js";
import { html } from "../dom.js";
import { ago, counted, fixed, until } from "../format.js";
import { badge, card, empty, stats, table } from "../parts/blocks.js";

export function qualityCard(dataset) {
  const schedule = dataset.follow(async () => stats(...fitFacts(dataset.state)), fitFacts);
  const versions = dataset.follow(async () => qualityTable((await dataset.get("/models")).models),
    (state) => [state.model_version, state.last_fit?.model_version]);
  return card("Model", null, schedule, versions, html("p", html("a", { href: dataset.href({ tab: "models" }) }, "Fit now, or roll back")));
}

function fitFacts(state) {
  const { model, pinned } = state;
  const served = model ? [`Model ${model.version}`, `Fitted ${ago(model.created_at)}${pinned ? ", and pinned" : ""}`] : ["None yet"];
  return [["Served", ...served], ["Next fit", ...nextFit(state)]];
}

function nextFit(state) {
  if (isFitting(state)) return [state.last_fit.status === "queued" ? "Waiting" : "Running"];
  if (!state.next_fit_at) return ["Not due", "One follows when the data changes."];
  const due = until(state.next_fit_at);
  return [due[0].toUpperCase() + due.slice(1), state.unfitted_ratings > 0 && `${counted(state.unfitted_ratings, "change")} since this model`];
}

function qualityTable(models) {
  const graded = models.filter(({ quality }) => quality?.lists);
  if (!models.length) return null;
  if (!graded.length) return empty("Too small to grade", "There is too little data to set some aside for a test.");

  // Data with no dates has no trends.
  const hasTrends = graded.every(({ quality }) => quality.trending_baseline);
  const baselineOf = (quality) => (hasTrends ? quality.trending_baseline : quality.popularity_baseline);
  const baseline = hasTrends ? "Trending" : "Popular";
  return [
    table("Quality by version", ["Model", "Its lists", baseline, "Gain"], graded.map(({ version, served, quality }) => [
      html("span.beside", version, served && badge("Served", "good")),
      fixed(quality.lists.ndcg, 3),
      fixed(baselineOf(quality).ndcg, 3),
      gain(quality.lists.ndcg, baselineOf(quality).ndcg),
    ])),
    html("p.hint", `How well the top ten foresaw data that the model was not shown (nDCG, from 0 to 1). It should beat “${baseline}”, which needs no model.`),
  ];
}

function gain(own, baseline) {
  if (!baseline) return "–";
  const change = (own / baseline - 1).toLocaleString("en", { style: "percent", signDisplay: "exceptZero" });
  return badge(change, own >= baseline ? "good" : "warn");
}
