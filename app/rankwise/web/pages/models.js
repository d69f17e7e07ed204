// The models kept, how good each is, and which is served.

import { may } from "../access.js";
import { html } from "../dom.js";
import { ago, bytes, fixed, number, percent } from "../format.js";
import { actionButton } from "../parts/actions.js";
import { badge, card, empty, stats, wideTable } from "../parts/blocks.js";
import { suspectsCard } from "./suspects.js";

export function modelsTab(dataset) {
  const quality = dataset.follow(async () => grades(dataset.state.model));
  const history = dataset.follow(async () => versions(dataset, await dataset.get("/models")),
    (state) => [state.model_version, state.pinned, state.last_fit?.model_version]);
  return [
    card("How good is the model?", "Graded on data that it was not shown, beside the simplest alternatives.", quality),
    card("History", "A rollback keeps serving that model, whatever is fitted later, until you release it.",
      history, may("write") && html("div", actionButton("Fit now", () => refit(dataset)))),
    !dataset.events && suspectsCard(dataset),
  ];
}

export async function refit(dataset) {
  await dataset.change("POST", "/fits");
  return "A fit is queued.";
}

export async function pin(dataset, version) {
  await dataset.change("PUT", "/models/pin", { json: { version } });
  return `Model ${version} is served until you release it.`;
}

function grades(model) {
  if (!model) return empty("No model yet", "One is fitted soon after the first ratings arrive.");
  const { ratings, bias_baseline: averages, lists, popularity_baseline: popular, trending_baseline: trending } = model.quality ?? {};
  if (!ratings && !lists) return empty("Too small to grade", "There is too little data to set some aside for a test.");
  const baselines = (show) => `Most popular: ${show(popular)}${trending ? `. Trending: ${show(trending)}` : ""}`;
  return stats(...[
    ratings && ["Rating error (RMSE)", fixed(ratings.rmse, 3), `Lower is better. Plain averages: ${fixed(averages?.rmse, 3)}`],
    lists && ["List quality (nDCG)", fixed(lists.ndcg, 3), `Higher is better. ${baselines(({ ndcg }) => fixed(ndcg, 3))}`],
    lists && ["Liked items in the top ten", percent(lists.recall), baselines(({ recall }) => percent(recall))],
    lists && ["Catalogue shown", percent(lists.coverage), baselines(({ coverage }) => percent(coverage))],
    ["Held out for the test", number(model.quality.held_out), model.quality.split === "time" ? "The newest data" : "A random sample"],
    model.carried_from && ["Measured on", `Model ${model.carried_from}`, "Few ratings have changed since."],
  ].filter(Boolean));
}

function versions(dataset, { models, pinned }) {
  if (!models.length) return empty("No models yet");
  const servedVersion = models.find((model) => model.served)?.version;

  async function release() {
    await dataset.change("DELETE", "/models/pin");
    return "The newest model is served again.";
  }
  function serving({ version, served }) {
    if (served) return pinned ? [badge("Pinned", "warn"), may("admin") && actionButton("Release", release)] : badge("Served", "good");
    return may("admin") && actionButton(version < servedVersion ? "Roll back" : "Serve", () => pin(dataset, version));
  }

  const ratingColumns = {
    "Method": (model) => model.method ?? "–",
    "Rank": (model) => number(model.rank),
    "Rating error": ({ quality }) => beside(quality?.ratings?.rmse, quality?.bias_baseline?.rmse),
  };
  const columns = {
    "Version": (model) => html("span.beside", `Model ${model.version}`, serving(model)),
    "Fitted": (model) => ago(model.created_at),
    ...(dataset.events ? {} : ratingColumns),
    "List quality": ({ quality }) => beside(quality?.lists?.ndcg, quality?.popularity_baseline?.ndcg),
    "Ranks kept": (model) => number(model.max_rank),
    "Learnt from": (model) => number(model.ratings),
    "Size": (model) => bytes(model.bytes),
    "Fit time": (model) => `${fixed(Object.values(model.seconds).reduce((sum, part) => sum + part, 0))} s`,
  };
  const cellsOf = (model) => Object.values(columns).map((cell) => cell(model));
  return wideTable("Models", Object.keys(columns), models.map(cellsOf));
}

const beside = (own, baseline) => [fixed(own, 3), baseline != null && html("span.hint", ` vs ${fixed(baseline, 3)}`)];
