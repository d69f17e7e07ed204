// What came of a scenario: its variants compared, the verdict, and the end of the test.

import { may } from "../access.js";
import { path } from "../api.js";
import { every } from "../dataset.js";
import { html } from "../dom.js";
import { dateAndTime, money, number, percent, significant } from "../format.js";
import { actionButton, confirmFirst } from "../parts/actions.js";
import { badge, card, empty, facts, segments, wideTable } from "../parts/blocks.js";
import { describeOptions } from "./list-options.js";
import { dailyCard, toneOf } from "./scenario-chart.js";
import { hasDraft } from "./scenario-draft.js";

const PERIODS = { month: "30 days", week: "7 days", all: "All" };
const DAYS = { month: { days: 30 }, week: { days: 7 }, all: {} };
const METRICS = { clicks: "Clicks", purchases: "Purchases", revenue: "Revenue" };
const SOLE_VARIANT = "default";
const RECOUNT_SECONDS = 15;

/** For each metric, the headings of its columns and their cells. The first is the main figure. */
const COLUMNS = {
  clicks: {
    "Click rate": ({ click_rate: rate }) => percent(rate),
    "95% range": ({ lists, low, high }) => (lists ? `${percent(low)}–${percent(high)}` : "–"),
    "Clicked": ({ clicks }) => number(clicks),
  },
  purchases: {
    "Purchase rate": ({ lists, purchases }) => percent(lists ? purchases / lists : null),
    "Bought from": ({ purchases }) => number(purchases),
  },
  revenue: {
    "Revenue per user": ({ revenue_per_user: each }) => money(each),
    "95% range": ({ revenue_low: low, revenue_high: high }) => (high == null ? "–" : `${money(low)}–${money(high)}`),
    "Revenue": ({ revenue }) => money(revenue),
  },
};

export function scenarioResults(dataset, name) {
  const metric = segments("metric", "Judge by", METRICS, () => results.reload());
  const period = segments("period", "Period", PERIODS, () => results.reload());
  const results = dataset.follow(async () => {
    const [scenario, stats] = await Promise.all([
      dataset.get(path`/scenarios/${name}`),
      dataset.get(path`/scenarios/${name}/stats`, { metric: metric.value, ...DAYS[period.value] }),
    ]);
    return html("div.stack", verdictCard(dataset, scenario, stats, results.reload), figures(scenario, stats), rulesCard(scenario));
  }, every(RECOUNT_SECONDS));
  return [
    hasDraft(dataset, name) && html("p.notice.warn", "You have changes to this scenario that are not saved yet. They are under “Edit and preview”."),
    html("div.spread", html("div.field", html("span", "Judge by"), metric), html("div.field", html("span", "Period of the counts"), period)),
    results,
  ];
}

function verdictCard(dataset, scenario, stats, onEnded) {
  const { winner, metric, p_value: p } = stats;
  const variants = Object.keys(scenario.variants);
  const isRunning = variants.length > 1;
  if (!isRunning && p == null) return null;

  async function keep(variant) {
    const standing = winner ? `“${winner}” wins in ${metric}.` : `No variant has won in ${metric} yet.`;
    await confirmFirst(`End the test and keep “${variant}”?`,
      `${standing} Everyone gets the lists of “${variant}” at once, and the other variants’ options are deleted. The results stay.`, "End the test");
    await dataset.change("POST", path`/scenarios/${scenario.name}/conclude`, { json: { variant } });
    onEnded();
    return `The test has ended. Everyone now gets ${variant}.`;
  }
  const keepButton = (variant) => actionButton(`Keep ${variant}`, () => keep(variant), { class: variant === winner && "primary" });

  const [finding, evidence] = verdict(stats, isRunning);
  return card(isRunning ? "The test" : "The test has ended", null,
    html("p.verdict", finding),
    html("p.hint", evidence, ` The verdict weighs users alike, and uses the lists shown since the rules last changed, on ${dateAndTime(stats.compared_since)}.`),
    isRunning && may("admin") && html("div.field", html("span", "End the test"), html("div.inline", variants.map(keepButton))));
}

/** The finding, and what it rests on. */
function verdict({ metric, winner, p_value: p, could_be_chance: couldBeChance }, isRunning) {
  const open = `No winner in ${metric}${isRunning ? " yet" : ""}`;
  if (p == null) return [open, "There is too little to compare. Two variants need two users each, and guests do not count."];
  const figure = p < 0.001 ? "p < 0.001" : `p = ${significant(p)}`;
  if (winner) return [`“${winner}” ${isRunning ? "wins" : "won"} in ${metric}`, `Its lead is more than chance would explain (${figure}).`];
  if (couldBeChance) return [open, `The difference could be chance (${figure}).`];
  return [open, `Some variants differ by more than chance (${figure}), but none beats all the others.`];
}

function figures(scenario, stats) {
  const { variants, metric, winner } = stats;
  if (!variants.some(({ lists }) => lists)) {
    return card("Lists shown", null, empty("No lists were shown in this period", `Add scenario=${scenario.name} to a request for any list.`));
  }
  const columns = COLUMNS[metric];
  function row(variant, place) {
    const [main, ...others] = Object.values(columns).map((cell) => cell(variant));
    const heading = [html(`span.swatch.${toneOf(place)}`, variant.name), variant.name === winner && badge("Winner", "good")];
    return [heading, html("strong", main), ...others, number(variant.lists), number(variant.users)];
  }
  return [
    card("Lists shown", "A list is clicked when an event on one of its items sends its recommendation_id back. Purchases in the next 7 days count for it.",
      wideTable("Variants", ["Variant", ...Object.keys(columns), "Lists", "Users"], variants.map(row)),
      variants.length > 1 && variants.some(({ name }) => name === SOLE_VARIANT && !Object.hasOwn(scenario.variants, name)) &&
        html("p.hint", `Lists that were shown outside a test count under “${SOLE_VARIANT}”.`)),
    dailyCard(stats),
  ];
}

function rulesCard({ variants, public: isPublic, ...shared }) {
  const section = (title, options, otherwise) =>
    html("div.report", html("h3", title), options.length ? facts(options) : html("p.hint", otherwise));
  return card("Rules", null, html("div.tiles",
    section("Everyone", [...describeOptions(shared), ...(isPublic ? [["Public", "Yes"]] : [])], "No rules"),
    Object.entries(variants).map(([name, own]) => section(`${name}, ${number(100 * own.share)}% of users`, describeOptions(own), "The shared rules alone"))));
}
