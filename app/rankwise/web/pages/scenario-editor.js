// The editor of a scenario: its form, the preview beside it, and saving.

import { may } from "../access.js";
import { path } from "../api.js";
import { fill, html } from "../dom.js";
import { actionButton, confirmFirst } from "../parts/actions.js";
import { card, field } from "../parts/blocks.js";
import { listPreview } from "./list-preview.js";
import { subjectForm } from "./list-subject.js";
import { draftOf, dropDraft } from "./scenario-draft.js";
import { scenarioForm } from "./scenario-form.js";

/** Stands in the request for a name that is yet to be typed. */
const UNNAMED = "NAME";

/** `saved` is undefined for a new scenario. `reopen` draws the editor again from what is stored. */
export function scenarioEditor(dataset, saved, reopen) {
  const draft = draftOf(dataset, saved);
  const variantMenu = html("select", { onchange: () => preview.reload() });
  const variantField = field("Variant to preview", variantMenu);
  const bar = html("div.save-bar");

  const form = scenarioForm(draft, (variant) => {
    draft.isEdited = true;
    offerVariants(variant);
    drawBar();
    preview.reloadSoon();
  });
  const subject = subjectForm(dataset, () => preview.reload(), likelyList(draft.options));
  const chosenVariant = () => draft.variants[variantMenu.selectedIndex - 1];

  /** The preview turns to the variant that is `edited`, or an edit would seem to do nothing. */
  function offerVariants(edited = chosenVariant()) {
    fill(variantMenu, html("option", "The one that this user gets"),
      draft.variants.map((variant) => html("option", { selected: variant === edited }, variant.name)));
    variantField.hidden = !draft.variants.length;
  }

  const preview = listPreview(dataset, subject.read, () => ({
    options: { scenario: draft.saved?.name ?? (draft.name.trim() || UNNAMED) },
    draft: form.read(),
    variant: chosenVariant()?.name.trim(),
    note: (answer) => requestNote(draft, answer, Boolean(chosenVariant()), subject.read().user),
    blame: form.blame("body.draft"),
  }));
  preview.pointAtFaultsIn(form.element);

  async function save() {
    const name = saved?.name ?? form.readName();
    const json = form.read();
    const { scenarios } = await dataset.pages("/scenarios");
    const stored = scenarios.find((scenario) => scenario.name === name);
    if (stored && !saved) throw Object.assign(new Error(`There is a scenario “${name}” already. Choose another name.`), { control: form.nameBox });
    // A preview checks all that saving does, so nobody is asked to agree to what would be refused.
    await dataset.post("/preview", { row: { list: "popular", scenario: name }, draft: json }).catch(form.blame("body.draft"));
    if (saved) await confirmFirst(`Change the scenario “${name}”?`, consequence(draft, stored), "Change");

    await dataset.change("PUT", path`/scenarios/${name}`, { json }).catch(form.blame("body"));
    dropDraft(dataset, saved?.name);
    reopen(name);
    return `${name} is saved.`;
  }

  async function discard() {
    await confirmFirst("Discard your changes?", "What is saved stays as it is.", "Discard");
    dropDraft(dataset, saved?.name);
    reopen(saved?.name);
  }

  const saveButton = actionButton("Save scenario", save, { class: "primary", hidden: !may("admin") });
  const discardButton = actionButton("Discard", discard);
  const status = html("span.hint");
  const previewCard = card("Preview", "What the service would serve with the form as it stands. It is not counted.", subject.element, variantField, preview);
  const jump = html("button.to-preview", { type: "button", onclick: () => previewCard.scrollIntoView() }, "Preview");

  function drawBar() {
    const isStored = Boolean(saved) && !draft.isEdited;
    saveButton.disabled = isStored;
    discardButton.hidden = !draft.isEdited;
    fill(status, may("admin") ? (isStored ? "Saved" : "Not saved yet") : "Saving needs an admin key");
  }

  offerVariants();
  drawBar();
  fill(bar, saveButton, discardButton, jump, status);
  return html("div.stack", html("div.columns.editor", form.element, previewCard), bar);
}

/** A scenario does not say which list it is for, but some options do. */
function likelyList({ kind, days }) {
  if (kind) return "related";
  return days ? "trending" : undefined;
}

function requestNote(draft, { variant }, isChosen, user) {
  const notes = [];
  if (draft.variants.length && !user) notes.push(`This is variant “${variant}”. A guest gets a random variant each time.`);
  else if (isChosen) notes.push(`This is variant “${variant}”. The request gets the user’s own variant, which may be another.`);
  else if (draft.variants.length) notes.push(`This user gets variant “${variant}”.`);
  if (draft.isEdited || !draft.saved) notes.push("Save first, or the request will not get this list.");
  return notes.join(" ");
}

function consequence(draft, stored) {
  if (!stored) return "It was deleted while you were editing. Saving brings it back, with no statistics.";
  const notes = ["Your site gets the new lists at once."];
  if (JSON.stringify(stored) !== JSON.stringify(draft.saved)) notes.push("It was changed elsewhere while you were editing, and saving undoes that change.");
  if (Object.keys(stored.variants).length > 1) notes.push("New rules or shares start its test again: the lists shown so far no longer count toward a winner.");
  return notes.join(" ");
}
