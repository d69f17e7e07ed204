// A dataset's model and fit, in a line.

import { isFitting } from "../dataset.js";
import { html } from "../dom.js";
import { ago, counted, until } from "../format.js";
import { badge } from "./blocks.js";

/** In the order in which a fit runs them. */
const STAGES = {
  load: "Reading the data",
  validation_svd: "Trying settings",
  validation_ratings: "Trying settings for ratings",
  validation_lists: "Trying settings for lists",
  ranker: "Learning to order lists",
  interaction_svd: "Learning who picks what",
  ratings: "Learning ratings",
  lists: "Learning lists",
  svd: "Finding neighbours",
  precision: "Measuring each rank",
  suspects: "Looking for fake raters",
  publish: "Storing the model",
};

export const modelAge = ({ model }) => (model ? `Model ${model.version}, fitted ${ago(model.created_at)}` : "No model yet");

export function fitStatus(state) {
  if (isFitting(state)) return progress(state.last_fit);
  if (state.last_fit?.status === "failed") return badge("Last fit failed", "bad");
  if (state.pinned) return badge("Pinned", "warn");
  if (state.up_to_date) return badge("Up to date", "good");
  if (!state.ratings) return badge("Empty");
  const when = state.next_fit_at ? ` ${until(state.next_fit_at)}` : "";
  return badge(state.unfitted_ratings ? `${counted(state.unfitted_ratings, "change")} to fit${when}` : `Fit due${when}`);
}

function progress({ status, stage }) {
  const stages = Object.keys(STAGES);
  const text = status === "queued" ? "Waiting for a worker" : (STAGES[stage] ?? "Fitting");
  const bar = html("progress", { max: stages.length + 1, value: stages.indexOf(stage) + 1 });
  return html("label.fitting", bar, `${text}…`);
}
