// A dataset's ratings and events by day.

import { paced } from "../dataset.js";
import { fill, html } from "../dom.js";
import { counted, day } from "../format.js";
import { card, empty } from "../parts/blocks.js";
import { lineChart } from "../parts/chart.js";

const SERIES = [
  { name: "ratings", noun: "rating", label: "Ratings" },
  { name: "events", noun: "event", label: "Events" },
];
const TONES = ["first", "second"];
/** With less, the axis would count in fractions. */
const LEAST_TOP = 5;

const dateOf = (moment) => new Date(moment).toISOString().slice(0, 10);
const seriesIn = ({ days }) => SERIES.filter(({ name }) => days.some((counts) => counts[name]));

export const activityCard = (dataset) => card("Activity", null, dataset.follow(() => latestActivity(dataset), paced()));

/** The last 30 days or, if they are empty, the 30 up to the newest row. */
async function latestActivity(dataset) {
  const recent = await dataset.get("/activity");
  if (seriesIn(recent).length) return activityChart(recent, "The last 30 days, in UTC.");

  const { newest_event_at: newest } = await dataset.get("/health");
  if (!newest) return empty("No dates", "This data does not say when it happened, so it cannot be counted by day.");
  const earlier = await dataset.get("/activity", { last_day: dateOf(newest) });
  return activityChart(earlier, `Nothing in the last 30 days. These are the 30 up to the newest data, in ${new Date(newest).getUTCFullYear()}.`);
}

function activityChart(activity, period) {
  const { days, estimated } = activity;
  const series = seriesIn(activity);
  const readout = html("p.hint");

  function show(position) {
    const counts = days[position - 1];
    const when = counts.date === dateOf(Date.now()) ? "Today so far" : day(counts.date);
    fill(readout, `${when}: ${estimated ? "about " : ""}${series.map(({ name, noun }) => counted(counts[name], noun)).join(", ")}`);
    chart.mark(position);
  }

  const chart = lineChart({
    label: "Ratings and events, by day",
    axis: { name: (position) => day(days[position - 1].date) },
    rows: days,
    series: series.map(({ name, label }, place) => ({ label, tone: TONES[place], value: (counts) => counts[name] })),
    top: Math.max(LEAST_TOP, ...days.flatMap(({ ratings, events }) => [ratings, events])) * 1.1,
    tick: (count) => count.toLocaleString("en", { notation: "compact" }),
    onPick: show,
  });
  show(days.length);
  return [html("p.hint", period, estimated && " Estimated from a sample of the users."), chart, readout];
}
