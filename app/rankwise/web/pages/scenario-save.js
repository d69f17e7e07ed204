// Saves the rules being tried as a scenario, or as one of its variants.

import { path } from "../api.js";
import { html } from "../dom.js";
import { action, confirmFirst } from "../parts/actions.js";
import { card, field, idInput } from "../parts/blocks.js";
import { kept } from "../route.js";
import { currentRules } from "./list-rules.js";

/** The API's name for the one variant of a scenario that names none. Keeping it keeps its statistics. */
const SOLE_VARIANT = "default";

export function saveScenarioCard(dataset) {
  const nameBox = kept("scenario", idInput({ placeholder: "home" }));
  const variantBox = idInput({ required: false });

  async function save() {
    const [name, variant, rules] = [nameBox.value.trim(), variantBox.value.trim(), currentRules()];
    const { scenarios } = await dataset.pages("/scenarios");
    const { name: exists, ...saved } = scenarios.find((scenario) => scenario.name === name) ?? {};
    if (exists) await confirmFirst(`Change the scenario “${name}”?`, consequence(saved, variant), "Change");
    const json = { ...saved, ...(variant ? { variants: withVariant(saved, variant, rules) } : rules) };
    await dataset.change("PUT", path`/scenarios/${name}`, { json });
    location.hash = dataset.href({ tab: "scenarios", scenario: name });
    return `Saved. Add scenario=${name} to a request for any list.`;
  }

  return card("Save as a scenario", "A scenario keeps these rules under a name, for any list, and counts its clicks.",
    html("form.stack", { onsubmit: action(save) },
      html("div.halves", field("Scenario name", nameBox), field("Variant, for an A/B test", variantBox, "Its rules come on top of the scenario’s.")),
      html("div", html("button.primary", "Save scenario"))));
}

function consequence({ variants }, variant) {
  if (!variant) return "These rules replace its filter, boosts, limits, diversity and metadata at once. Its variants stay.";
  if (Object.hasOwn(variants, variant)) return `These rules replace those of the variant “${variant}” at once. Its past clicks still count.`;
  return `It gains the variant “${variant}” at once. Users are then shared equally, so some move to another variant.`;
}

function withVariant({ variants = {}, boost: shared = [] }, name, tried) {
  // A boost that the scenario has too would otherwise apply twice.
  const rules = { ...tried, boost: tried.boost.filter(({ when, by }) => !shared.some((each) => each.when === when && each.by === by)) };
  if (Object.hasOwn(variants, name)) return { ...variants, [name]: { ...variants[name], ...rules } };
  const all = Object.entries({ ...(Object.keys(variants).length ? variants : { [SOLE_VARIANT]: {} }), [name]: rules });
  return Object.fromEntries(all.map(([name, options]) => [name, { ...options, share: 1 / all.length }]));
}
