// The Scenarios tab: the choice of a scenario, and of its results or its editor.

import { may } from "../access.js";
import { path } from "../api.js";
import { fill, html } from "../dom.js";
import { actionButton, confirmFirst } from "../parts/actions.js";
import { empty } from "../parts/blocks.js";
import { live } from "../parts/live.js";
import { currentRoute, remember } from "../route.js";
import { chooseExamples } from "./list-subject.js";
import { dropDraft } from "./scenario-draft.js";
import { scenarioEditor } from "./scenario-editor.js";
import { scenarioResults } from "./scenario-results.js";

/** The tab does not follow the dataset, since drawing it again would take the editor from under the typist. */
export function scenariosTab(dataset, route, left) {
  function reopen(name) {
    if (name) remember({ scenario: name, view: "edit" });
    // A region keeps content that looks the same, and typing does not change how a box looks to it.
    fill(page).reload();
  }

  const page = live(async () => {
    const { scenario: asked, view } = currentRoute();
    const { scenarios } = await dataset.pages("/scenarios");
    const isNew = view === "new";
    const scenario = isNew ? undefined : scenarios.find(({ name }) => !asked || name === asked);
    if (!scenario && !isNew) return missing(dataset, scenarios, asked);

    const isEditing = isNew || view === "edit";
    if (isEditing) await chooseExamples(dataset, left);
    return html("div.stack",
      chooser(dataset, scenarios, scenario),
      heading(dataset, scenario, isEditing),
      isEditing ? scenarioEditor(dataset, scenario, reopen) : scenarioResults(dataset, scenario.name));
  });
  return page;
}

const link = (dataset, text, route, isCurrent) =>
  html("a.button", { href: dataset.href({ tab: "scenarios", ...route }), "aria-current": Boolean(isCurrent) && "true" }, text);

function missing(dataset, scenarios, asked) {
  if (scenarios.length) return empty(`There is no scenario “${asked}”`, html("a", { href: dataset.href({ tab: "scenarios" }) }, "See the others"));
  return empty("No scenarios yet", [
    "A scenario is a saved set of rules for one place on your site. Its clicks and revenue are counted. ",
    may("admin") && html("a", { href: dataset.href({ tab: "scenarios", view: "new" }) }, "Make one"),
  ]);
}

const chooser = (dataset, scenarios, current) =>
  html("nav.inline", { "aria-label": "Scenarios" },
    scenarios.map((each) => link(dataset, each.name, { scenario: each.name }, each === current)),
    may("admin") && link(dataset, "+ New scenario", { view: "new" }, !current));

function heading(dataset, scenario, isEditing) {
  if (!scenario) return html("h2.subject", "A new scenario");
  const { name } = scenario;
  async function remove() {
    await confirmFirst(`Delete the scenario “${name}”?`, "Its statistics go with it, and requests that name it will fail.", "Delete");
    await dataset.change("DELETE", path`/scenarios/${name}`);
    dropDraft(dataset, name);
    location.hash = dataset.href({ tab: "scenarios" });
    return `${name} is deleted.`;
  }
  return html("div.spread",
    html("h2.subject", isEditing ? `Rules of ${name}` : `Results of ${name}`),
    html("div.inline",
      isEditing ? link(dataset, "See results", { scenario: name }) : link(dataset, "Edit and preview", { scenario: name, view: "edit" }),
      isEditing && may("admin") && actionButton("Delete scenario", remove)));
}
