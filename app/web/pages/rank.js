// What each rank costs, and the choice of one.

import { fill, html } from "../dom.js";
import { bytes, percent } from "../format.js";
import { actionButton } from "../parts/actions.js";
import { card, segments, stats } from "../parts/blocks.js";
import { live, redraw } from "../parts/live.js";
import { precisionChart, spectrumChart } from "./rank-charts.js";
import { neighborPreview } from "./rank-neighbors.js";

const BYTES_PER_NUMBER = 5; // a float, and its one-byte code
const AXES = { items: "Similar items", users: "Similar users" };

export function rankTab(dataset) {
  let axis = "items";
  let rank = dataset.state.neighbor_rank;
  let report, charts;

  // The slider is made once, so that a refit cannot take it from under a finger.
  const slider = html("input", { type: "range", min: 1, "aria-label": "Rank", oninput: () => move(slider.valueAsNumber) });
  const [heading, figures] = [html("div.spread", { tabindex: -1 }), html("div.stack")];
  const controls = html("section.card", { hidden: true }, heading, slider, figures);
  const preview = neighborPreview(dataset, () => rank);

  async function apply(chosen) {
    await dataset.change("PUT", "", { neighbor_rank: chosen });
    move(chosen ?? report.recommended_rank);
    return chosen ? `Neighbours now use rank ${chosen}.` : "The rank is chosen automatically again.";
  }

  function move(wanted) {
    const { ranks } = report;
    const { model, neighbor_rank: fixedRank } = dataset.state;
    slider.max = ranks.length;
    slider.value = rank = Math.min(Math.max(wanted, 1), ranks.length);
    redraw(heading, [
      html("h2.rank", `Rank ${rank} `, html("span.hint", `of ${ranks.length}`)),
      html("div.inline",
        fixedRank && actionButton("Back to automatic", () => apply(null)),
        actionButton(`Use rank ${rank}`, () => apply(rank), { class: "primary" })),
    ]);
    fill(figures, costs(ranks[rank - 1], ranks.length, model), html("p.hint", advice(report, fixedRank)));
    for (const chart of charts) chart.mark(rank);
    preview.reload();
  }

  const curves = live(async () => {
    report = await dataset.get("/precision", { axis });
    charts = [precisionChart(report, move), spectrumChart(report, move)];
    move(rank ?? report.recommended_rank);
    controls.hidden = false;
    return html("div.charts",
      card("What survives", "Precision is how often “A is more like B than C” stays true.", charts[0]),
      card("Spectrum", "How much each added number tells.", charts[1]));
  });
  dataset.watch((state) => state.model_version, curves.reload);

  const axes = segments("Measure on", AXES, (chosen) => {
    axis = chosen;
    curves.reload();
  });
  const guide = "The rank is how many numbers describe each user and item. Fewer are cheaper, but blur who is like whom.";
  return [html("div.spread", html("p", guide), axes), html("div.columns.explorer", controls, preview, curves)];
}

function costs(row, largest, { users, items }) {
  const memory = (rank) => bytes((users + items) * rank * BYTES_PER_NUMBER);
  const margin = row.margin ? `± ${percent(row.margin, 2)}, from a sample` : "every comparison counted";
  return stats(
    ["Comparisons lost", percent(row.precision_loss), row.precision == null ? "too little to compare" : margin],
    ["Neighbours kept", percent(row.neighbor_recall, 0), "of the true ten nearest"],
    ["Memory for vectors", memory(row.rank), `${memory(largest)} until max_rank is lowered`]);
}

function advice({ target, target_met: met, recommended_rank: rank }, fixedRank) {
  const finding = met
    ? `Rank ${rank} is the smallest that reaches the ${percent(target, 0)} precision target.`
    : `No rank up to ${rank} is known to reach the ${percent(target, 0)} precision target.`;
  return `${finding} ${fixedRank ? `Rank ${fixedRank} is in use.` : `Rank ${rank} is in use, chosen automatically.`}`;
}
