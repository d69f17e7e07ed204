// A scenario's clicks over time, with its variants compared.

import { may } from "../access.js";
import { path } from "../api.js";
import { every } from "../dataset.js";
import { html } from "../dom.js";
import { asText, number, percent, significant } from "../format.js";
import { actionButton, confirmFirst } from "../parts/actions.js";
import { card, empty, facts, segments, table } from "../parts/blocks.js";
import { currentRoute } from "../route.js";
import { rulesRoute } from "./list-rules.js";
import { clicksChart, toneOf } from "./scenario-chart.js";

const PERIODS = { month: "30 days", week: "7 days", all: "All" };
const DAYS = { month: { days: 30 }, week: { days: 7 }, all: {} };
const HEADINGS = ["Variant", "Click rate", "95% interval", "Lists", "Users", "Clicked", "Bought from"];
const RECOUNT_SECONDS = 15;

export function scenariosTab(dataset) {
  const period = segments("period", "Period", PERIODS, () => page.reload());
  const page = dataset.follow(async () => {
    const { scenarios } = await dataset.pages("/scenarios");
    const asked = currentRoute().scenario;
    const scenario = asked ? scenarios.find(({ name }) => name === asked) : scenarios[0];
    period.hidden = !scenario;
    if (!scenario && scenarios.length) {
      return empty(`There is no scenario “${asked}”`, html("a", { href: dataset.href({ tab: "scenarios" }) }, "See the others"));
    }
    if (!scenario) {
      return empty("No scenarios yet", ["A scenario is a saved set of rules whose clicks are counted. ",
        html("a", { href: dataset.href({ tab: "lists" }) }, "Try a list"), may("admin") ? " and save it." : "."]);
    }
    const stats = await dataset.get(path`/scenarios/${scenario.name}/stats`, DAYS[period.value]);
    const link = ({ name }) =>
      html("a.button", { href: dataset.href({ tab: "scenarios", scenario: name, period: currentRoute().period }), "aria-current": name === scenario.name && "true" }, name);
    return html("div.stack", html("nav.inline", { "aria-label": "Scenarios" }, scenarios.map(link)), clicks(scenario, stats), optionsCard(dataset, scenario));
  }, every(RECOUNT_SECONDS));
  return [html("div.spread", html("p.hint", "A list counts as clicked when a view, cart, purchase or good rating of one of its items sends its recommendation_id back."), period), page];
}

function clicks({ name }, stats) {
  const { variants } = stats;
  if (!variants.some(({ lists }) => lists)) {
    return card("Clicks", null, empty("No lists were shown in this period", `Add scenario=${name} to a request for any list.`));
  }
  const row = (variant, place) => [
    html(`span.swatch.${toneOf(place)}`, variant.name),
    html("strong", percent(variant.click_rate)),
    variant.lists ? `${percent(variant.low)}–${percent(variant.high)}` : "–",
    ...[variant.lists, variant.users, variant.clicks, variant.purchases].map((count) => number(count)),
  ];
  return [
    card("Clicks", null, variants.length > 1 && html("p.advice", verdict(stats)), table("Variants", HEADINGS, variants.map(row))),
    card("Click rate by day", "By the day, in UTC, on which a list was shown. Pick a day for its counts.", clicksChart(variants)),
  ];
}

function verdict({ p_value: p, could_be_chance: chance, winner }) {
  if (p == null) return "There is too little to compare since the rules last changed.";
  const evidence = p < 0.001 ? "p < 0.001" : `p = ${significant(p)}`;
  const finding = chance ? "The difference could be chance" : "The variants differ by more than chance would explain";
  return `${finding} (${evidence}).${winner ? ` ${winner} wins.` : ""} This weighs users alike, over all lists of the latest test, whatever the period.`;
}

function optionsCard(dataset, scenario) {
  const { name, variants, ...shared } = scenario;
  async function remove() {
    await confirmFirst(`Delete the scenario “${name}”?`, "Its statistics go with it, and requests that name it will fail.", "Delete");
    await dataset.change("DELETE", path`/scenarios/${name}`);
    return `${name} is deleted.`;
  }
  return card("Options", null,
    facts([
      ["Everyone", describe(shared) || "No rules"],
      ...Object.entries(variants).map(([variant, { share, ...own }]) => [`${variant}, ${percent(share, 0)} of users`, describe(own) || "Nothing more"]),
    ]),
    html("div.inline",
      html("a.button", { href: dataset.href({ tab: "lists", scenario: name, ...rulesRoute(scenario) }) }, "Try its rules"),
      may("admin") && actionButton("Delete scenario", remove)));
}

const describe = (options) =>
  Object.entries(options)
    .filter(([name, value]) => value != null && !["[]", "{}"].includes(JSON.stringify(value)) && (value || name !== "public"))
    .map(([name, value]) => `${name}: ${asText(value)}`)
    .join(" · ");
