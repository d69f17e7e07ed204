import { fill, html } from "../dom.js";
import { counted, day, number, percent } from "../format.js";
import { lineChart } from "../parts/chart.js";
import { currentRoute, remember } from "../route.js";

const DAY_MS = 86400e3;
const TONES = ["first", "second", "third", "bad", "plain"];

export const toneOf = (place) => TONES[place % TONES.length];

/** Each variant's click rate on every day from the first list on, with a line on the day when the rules last `changed`. */
export function clicksChart(variants, changed) {
  const changedOn = changed.slice(0, 10);
  const times = variants.flatMap(({ by_day }) => by_day.map(({ date }) => Date.parse(date)));
  const first = Math.min(...times);
  const last = Math.max(...times, Date.parse(changedOn));
  const dates = Array.from({ length: (last - first) / DAY_MS + 1 }, (_, days) =>
    new Date(first + days * DAY_MS).toISOString().slice(0, 10));
  const rows = dates.map((date) => variants.map(({ by_day }) => by_day.find((counts) => counts.date === date)));
  const rate = (counts) => counts && counts.clicks / counts.lists;
  const readout = html("p.hint");

  function show(position) {
    const counts = rows[position - 1].map((own, place) =>
      own && `${variants[place].name}: ${number(own.clicks)} of ${counted(own.lists, "list")} clicked`);
    fill(readout, `${day(dates[position - 1])} · ${counts.filter(Boolean).join(" · ") || "no lists"}`);
    chart.mark(position);
  }

  const chart = lineChart({
    label: "Each variant’s click rate, by day",
    axis: { name: (position) => day(dates[position - 1]) },
    rows,
    series: variants.map(({ name }, place) => ({ label: name, tone: toneOf(place), value: (row) => rate(row[place]) })),
    top: Math.min(Math.max(...rows.flat().filter(Boolean).map(rate)) * 1.15, 1) || 1,
    tick: (share) => `${number(100 * share)}%`,
    divider: dates.includes(changedOn) && { position: dates.indexOf(changedOn) + 1, text: "Rules last changed" },
    onPick(position) {
      remember({ day: dates[position - 1] });
      show(position);
    },
  });
  show(dates.indexOf(currentRoute().day) + 1 || dates.length);
  return [chart, readout];
}
