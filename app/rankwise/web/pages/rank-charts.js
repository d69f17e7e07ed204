import { fixed, percent } from "../format.js";
import { lineChart } from "../parts/chart.js";

const RANKS = { title: "Rank", name: String };

export const precisionChart = ({ ranks, target }, onPick) =>
  lineChart({
    label: "Precision and neighbours kept, against rank",
    axis: RANKS,
    rows: ranks,
    series: [
      { label: "Precision, with margin", tone: "first", value: (row) => row.precision, margin: (row) => row.margin },
      { label: "Neighbours kept", tone: "third", value: (row) => row.neighbor_recall },
    ],
    top: 1,
    tick: (share) => percent(share, 0),
    target,
    onPick,
  });

export const qualityChart = ({ ranks }, onPick) =>
  lineChart({
    label: "How well neighbours foretell held-out data, against rank",
    axis: RANKS,
    rows: ranks,
    series: [{ label: "nDCG on held-out data", tone: "second", value: (row) => row.neighbor_ndcg }],
    top: Math.max(...ranks.map((row) => row.neighbor_ndcg)) * 1.1 || 1,
    tick: (ndcg) => fixed(ndcg, 2),
    onPick,
  });
