// Each variant's figure by day, in the metric that the test is judged by.

import { fill, html } from "../dom.js";
import { counted, day, money, number } from "../format.js";
import { card } from "../parts/blocks.js";
import { lineChart } from "../parts/chart.js";
import { currentRoute, remember } from "../route.js";

const DAY_MS = 86400e3;
const TONES = ["first", "second", "third", "bad", "plain"];
/** Of a variant's usual day. One click on the day's first list would be a rate of 100%, and flatten the other days. */
const LEAST_SHARE_OF_LISTS = 0.2;

const RATE = { highest: 1, tick: (share) => `${number(100 * share)}%` };

/** By metric, which is also the name of its count in a day. */
const CHARTS = {
  clicks: { ...RATE, title: "Click rate by day", words: ({ clicks, lists }) => `${number(clicks)} of ${counted(lists, "list")} clicked` },
  purchases: { ...RATE, title: "Purchase rate by day", words: ({ purchases, lists }) => `${number(purchases)} of ${counted(lists, "list")} bought from` },
  revenue: { highest: Infinity, tick: number, title: "Revenue per list by day", words: ({ revenue, lists }) => `${money(revenue)} from ${counted(lists, "list")}` },
};

export const toneOf = (place) => TONES[place % TONES.length];

/** A line marks the day on which the rules last changed. */
export function dailyCard({ variants, metric, compared_since: changed }) {
  const { title, highest, tick, words } = CHARTS[metric];
  const changedOn = changed.slice(0, 10);
  const dates = datesOf(variants, changedOn);
  const series = variants.map((variant, place) => ({ label: variant.name, tone: toneOf(place), value: perList(variant, metric) }));
  const readout = html("p.hint");

  function show(position) {
    const date = dates[position - 1];
    const figures = variants.filter((variant) => countsOn(variant, date)).map((variant) => `${variant.name}: ${words(countsOn(variant, date))}`);
    fill(readout, `${day(date)} · ${figures.join(" · ") || "no lists"}`);
    chart.mark(position);
  }

  const chart = lineChart({
    label: title,
    axis: { name: (position) => day(dates[position - 1]) },
    rows: dates,
    series,
    top: Math.min(Math.max(...series.flatMap(({ value }) => dates.map(value))) * 1.15, highest) || 1,
    tick,
    divider: dates.includes(changedOn) && { position: dates.indexOf(changedOn) + 1, text: "Rules last changed" },
    onPick(position) {
      remember({ day: dates[position - 1] });
      show(position);
    },
  });
  show(dates.indexOf(currentRoute().day) + 1 || dates.length);
  const hint = "By the day, in UTC, on which a list was shown. A day with far fewer lists than usual is not drawn. Pick a day for its counts.";
  return card(title, hint, chart, readout);
}

const countsOn = ({ by_day: days }, date) => days.find((counts) => counts.date === date);

/** Every day from the first list to the last, or to the change of rules if that is later. */
function datesOf(variants, changedOn) {
  const times = variants.flatMap(({ by_day: days }) => days.map(({ date }) => Date.parse(date)));
  const first = Math.min(...times);
  const last = Math.max(...times, Date.parse(changedOn));
  return Array.from({ length: (last - first) / DAY_MS + 1 }, (_, days) => new Date(first + days * DAY_MS).toISOString().slice(0, 10));
}

/** A function that gives the variant's figure on a date, or null if it had too few lists. */
function perList(variant, metric) {
  const sizes = variant.by_day.map(({ lists }) => lists).sort((one, other) => one - other);
  const median = sizes[Math.floor(sizes.length / 2)];
  return (date) => {
    const counts = countsOn(variant, date);
    return counts?.lists >= LEAST_SHARE_OF_LISTS * median ? counts[metric] / counts.lists : null;
  };
}
