// What each rank costs, and the choice of one.

import { may } from "../access.js";
import { relabel } from "../api.js";
import { fill, html } from "../dom.js";
import { bytes, milliseconds, percent } from "../format.js";
import { actionButton } from "../parts/actions.js";
import { card, segments, stats } from "../parts/blocks.js";
import { redraw } from "../parts/live.js";
import { currentRoute, remember } from "../route.js";
import { rankAdvice } from "./rank-advice.js";
import { precisionChart, qualityChart } from "./rank-charts.js";
import { neighborPreview } from "./rank-neighbors.js";
import { missedTarget, RANK_SETTINGS } from "./rank-target.js";
import { LABELS } from "./settings-fields.js";

const AXES = { items: "Similar items", users: "Similar users" };
const REPORTED = ["target_precision", "max_rank", "neighbor_rank", ...Object.values(RANK_SETTINGS)];

export function rankTab(dataset) {
  const axes = segments("axis", "Measure on", AXES, () => {
    axis = axes.value;
    stopTrying();
    curves.reload();
  });
  let axis = axes.value;
  const fixedRank = (of = axis) => dataset.state[RANK_SETTINGS[of]] ?? dataset.state.neighbor_rank;
  const rankInUse = ({ ranks, recommended_rank: recommended }) => Math.min(fixedRank() ?? recommended, ranks.length);
  // The page shows the rank that the reader is trying. With none, it follows the rank in use.
  let tried = Math.floor(currentRoute().rank) || null;
  let rank = tried ?? fixedRank();
  let report, charts;

  // The slider is made once, so that a refit cannot take it from under a finger.
  const slider = html("input", {
    type: "range", min: 1, "aria-label": "Rank", oninput: () => tryRank(slider.valueAsNumber), onchange: () => remember({ rank }),
  });
  const [heading, figures] = [html("div.spread", { tabindex: -1 }), html("div.stack")];
  const controls = html("section.card", { hidden: true }, heading, slider, figures);
  const advice = html("div.stack");
  const preview = neighborPreview(dataset, () => ({ axis, rank }));

  async function apply(chosen) {
    // The other axis keeps its rank, though `neighbor_rank` may have set both.
    const ranks = Object.entries(RANK_SETTINGS).map(([of, setting]) => [setting, of === axis ? chosen : fixedRank(of)]);
    await dataset.change("PUT", "", { json: { ...Object.fromEntries(ranks), neighbor_rank: null } }).catch(relabel(LABELS));
    stopTrying();
    showRank();
    return chosen ? `${AXES[axis]} now use rank ${chosen}.` : "The rank is chosen automatically again.";
  }

  function tryRank(wanted) {
    tried = wanted;
    showRank();
  }

  function stopTrying() {
    tried = null;
    remember({ rank: null });
  }

  function showRank() {
    const { ranks } = report;
    const inUse = rankInUse(report);
    const wanted = tried ?? inUse;
    slider.max = ranks.length;
    slider.value = rank = Math.min(Math.max(wanted, 1), ranks.length);
    redraw(heading, [
      html("h2.rank", `Rank ${rank} `, html("span.hint", `of ${ranks.length}`)),
      may("admin") && html("div.inline",
        fixedRank() && actionButton("Back to automatic", () => apply(null)),
        !fixedRank() && rank === inUse && actionButton(`Stay at rank ${rank}`, () => apply(rank)),
        rank !== inUse && actionButton(`Use rank ${rank}`, () => apply(rank), { class: "primary" })),
    ]);
    const status = fixedRank() ? `Rank ${inUse} is in use.` : `Rank ${inUse} is in use, chosen automatically at each fit.`;
    fill(figures, costs(ranks[rank - 1], ranks), html("p.hint", status));
    for (const chart of charts) chart.mark(rank);
    preview.reload();
  }

  function pick(wanted) {
    tryRank(wanted);
    remember({ rank });
  }

  const curves = dataset.follow(async () => {
    const fresh = await dataset.get("/precision", { axis });
    redraw(advice, [rankAdvice(fresh, rankInUse(fresh), apply), await missedTarget(dataset, fresh, stopTrying)]);
    report = fresh;
    charts = [precisionChart(report, pick), qualityChart(report, pick)];
    showRank();
    controls.hidden = false;
    return html("div.charts",
      card("What survives", "Precision is how often “A is more like B than C” stays true.", charts[0]),
      report.ranks.some((row) => row.neighbor_ndcg != null) &&
        card("What it is worth", "How well the neighbours foretell data that was held out.", charts[1]));
  }, (state) => [state.model_version, state.pinned, ...REPORTED.map((setting) => state[setting])]);

  const guide = "The rank is how many numbers describe each user and item. Fewer are cheaper, but blur who is like whom.";
  return [advice, html("div.spread", html("p.hint", guide), axes), html("div.columns.explorer", controls, preview, curves)];
}

function costs(row, ranks) {
  const margin = row.margin ? `± ${percent(row.margin, 2)}, from a sample` : "every comparison counted";
  return stats(
    ["Comparisons lost", percent(row.precision_loss), row.precision == null ? "too little to compare" : margin],
    ["Neighbours kept", percent(row.neighbor_recall, 0), "of the true ten nearest"],
    ["Memory for vectors", bytes(row.bytes), `if no more ranks are kept; now ${bytes(ranks.at(-1).bytes)}`],
    ["One search", milliseconds(row.search_ms), "for ten neighbours"]);
}
