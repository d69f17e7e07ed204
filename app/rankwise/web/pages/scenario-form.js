// The form of a scenario: its name, its shared rules, and its variants with their shares.

import { fill, html } from "../dom.js";
import { number } from "../format.js";
import { actionButton, confirmFirst } from "../parts/actions.js";
import { card, field, idInput, readId } from "../parts/blocks.js";
import { numberInput, readNumber } from "../parts/numbers.js";
import { readBox } from "./option-kinds.js";
import { blameForms, optionsForm } from "./options-form.js";
import { addVariant, removeVariant } from "./scenario-draft.js";

const USUAL = ["limit", "filter", "boost"];
const MOST_VARIANTS = 10;
// As the service allows, so that three equal shares may be 33%.
const SHARE_TOLERANCE = 0.011;

const fault = (control, message) => Object.assign(new Error(message), { control });

/**
 * Edits `draft` in place, and calls `onEdit` with the variant that was edited, if any. `read()` gives the scenario as
 * the API takes it, and `blame(place)` catches the refusal of a request that held it at that place.
 */
export function scenarioForm(draft, onEdit) {
  const nameBox = idInput({ value: draft.name, placeholder: "home", oninput: () => (draft.name = nameBox.value) });
  const publicBox = html("input", { type: "checkbox", checked: draft.isPublic, oninput: () => (draft.isPublic = publicBox.checked) });
  const shared = optionsForm({ saved: draft.options, typed: draft.typed, usual: USUAL });
  const variantsPlace = html("div.stack");
  const adder = html("div");
  let variants;

  function drawVariants() {
    variants = draft.variants.map((variant) => variantForm(variant, onEdit, () => remove(variant)));
    fill(variantsPlace, variants.map(({ element }) => element));
    fill(adder, variants.length < MOST_VARIANTS && actionButton(variants.length ? "Add a variant" : "Start an A/B test", add));
  }

  function add() {
    addVariant(draft);
    drawVariants();
    variants.at(-1).nameBox.focus();
    onEdit();
  }

  async function remove(variant) {
    await confirmFirst(`Remove the variant “${variant.name}”?`, "Its options go with it. Once you save, the other variants divide its users.", "Remove");
    removeVariant(draft, variant);
    drawVariants();
    onEdit();
  }

  function read() {
    const scenario = { ...shared.read(), public: draft.isPublic, variants: readVariants(variants) };
    if (scenario.public && [scenario, ...Object.values(scenario.variants)].some(({ rank_by }) => rank_by === "similar_users")) {
      throw fault(publicBox, "A public scenario cannot order by what similar users liked, since that tells of other users.");
    }
    return scenario;
  }

  const blame = (place) => blameForms([
    [shared, place],
    ...variants.map(({ options, nameBox }) => [options, `${place}.variants.${nameBox.value.trim()}`]),
  ]);

  drawVariants();
  const element = html("div.stack",
    html("div.stack", { oninput: () => onEdit() },
      card("Shared rules", "These hold for everyone, on whichever list names the scenario.",
        !draft.saved && field("Scenario name", nameBox, "One for each place on your site."),
        shared.element,
        html("div.field",
          html("label.beside", publicBox, "Public"),
          html("p.hint", "A visitor’s browser may ask for it with a token, and see the metadata that it returns.")))),
    card("Variants", "Each goes to a share of the users. Its filters, boosts and limits on a kind add to the shared ones. Its other options replace them.",
      variantsPlace, adder));
  return { element, nameBox, readName: () => readName(nameBox, "scenario"), read, blame };
}

function variantForm(variant, onEdit, onRemove) {
  const nameBox = idInput({ value: variant.name, oninput: () => (variant.name = nameBox.value) });
  const shareBox = numberInput({ value: variant.typedShare ?? number(100 * variant.share), oninput: () => (variant.typedShare = shareBox.value) });
  const options = optionsForm({ saved: variant.options, typed: variant.typed });

  function read() {
    if (variant.typedShare !== undefined) variant.share = readBox(shareBox, readShare);
    return [readName(nameBox, "variant"), { ...options.read(), share: variant.share }];
  }

  const element = html("div.variant", { role: "group", "aria-label": `Variant ${variant.name}`, oninput: () => onEdit(variant) },
    html("div.variant-head", field("Variant name", nameBox), field("% of users", shareBox), actionButton("Remove", onRemove)),
    options.element);
  return { element, nameBox, shareBox, options, read };
}

function readVariants(forms) {
  const entries = forms.map((form) => form.read());
  const names = entries.map(([name]) => name);
  const repeat = names.findIndex((name, place) => names.indexOf(name) < place);
  if (repeat >= 0) throw fault(forms[repeat].nameBox, `Two variants are called “${names[repeat]}”. Rename one.`);

  const total = entries.reduce((sum, [, { share }]) => sum + share, 0);
  if (entries.length && Math.abs(total - 1) > SHARE_TOLERANCE) {
    throw fault(forms.at(-1).shareBox, `The variants have ${number(100 * total)}% of the users in all. Make that 100%.`);
  }
  return Object.fromEntries(entries);
}

function readName(box, owner) {
  if (!box.value.trim()) throw fault(box, `Give the ${owner} a name.`);
  return readBox(box, readId);
}

function readShare(typed) {
  const percentage = typed ? readNumber(typed.replace(/%$/, "")) : NaN;
  if (!(percentage >= 0 && percentage <= 100)) throw new Error("Give the variant from 0 to 100% of the users.");
  return percentage / 100;
}
