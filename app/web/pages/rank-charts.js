import { fixed, percent } from "../format.js";
import { rankChart } from "../parts/chart.js";

export const precisionChart = ({ ranks, target }, onPick) =>
  rankChart({
    label: "Precision and neighbours kept, against rank",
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
  rankChart({
    label: "How well neighbours foretell ratings, against rank",
    rows: ranks,
    series: [{ label: "NDCG on held-out ratings", tone: "second", value: (row) => row.neighbor_ndcg }],
    top: Math.max(...ranks.map((row) => row.neighbor_ndcg)) * 1.1 || 1,
    tick: (ndcg) => fixed(ndcg, 2),
    onPick,
  });
