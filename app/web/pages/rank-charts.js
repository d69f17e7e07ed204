import { compact, percent } from "../format.js";
import { rankChart } from "../parts/chart.js";

export const precisionChart = ({ ranks, target }, onPick) =>
  rankChart({
    label: "Precision, its estimate and neighbours kept, against rank",
    rows: ranks,
    series: [
      { label: "Precision, with margin", tone: "first", value: (row) => row.precision, margin: (row) => row.margin },
      { label: "Estimate from the spectrum", tone: "second", value: (row) => row.spectral_precision },
      { label: "Neighbours kept", tone: "third", value: (row) => row.neighbor_recall },
    ],
    top: 1,
    tick: (share) => percent(share, 0),
    target,
    onPick,
  });

export const spectrumChart = ({ ranks }, onPick) =>
  rankChart({
    label: "Singular values against rank",
    rows: ranks,
    series: [{ label: "Singular value", tone: "first", value: (row) => row.singular_value }],
    top: ranks[0].singular_value || 1,
    tick: compact,
    onPick,
  });
