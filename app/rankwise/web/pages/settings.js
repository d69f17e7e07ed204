// A dataset's settings, and its deletion.

import { may } from "../access.js";
import { relabel } from "../api.js";
import { fill, html } from "../dom.js";
import { counted } from "../format.js";
import { action, actionButton, confirmFirst } from "../parts/actions.js";
import { card, field, select } from "../parts/blocks.js";
import { draftStore } from "../parts/drafts.js";
import { LABELS, readSetting, SECTIONS, SETTINGS } from "./settings-fields.js";

/** The setting at fault, for the refusals that name none. */
const AT_FAULT = { scale_conflict: "scale", feedback_conflict: "feedback" };
const ADVICE_FOR_PROGRAMS = / [^.]*purge=true\.$/;

/** For each dataset, the text of the settings that were edited, by name. */
const drafts = draftStore("settings");

/** A setting as it was set. For `catalogue_only`, the state shows what is in force instead. */
const asSet = (state, name) => (name === "catalogue_only" && state.catalogue_only_automatic ? null : state[name]);

export function settingsTab(dataset) {
  const form = dataset.follow(async () => settingsForm(dataset, () => form.reload()),
    (state) => Object.keys(SETTINGS).map((name) => asSet(state, name)));
  return [
    card("Settings", may("admin") ? "A change to how the model is learnt starts a fit." : "Changing them needs an admin key.", form),
    may("admin") && card("Delete the dataset", "Its ratings, events, catalogue, scenarios and models go with it.",
      html("div", actionButton("Delete dataset", () => remove(dataset), { class: "danger" }))),
  ];
}

function settingsForm(dataset, onSaved) {
  const draft = drafts.get(dataset.identity) ?? {};
  const entries = Object.entries(SETTINGS)
    .filter(([, { only }]) => !only || only === dataset.state.feedback)
    .map(([name, setting]) => {
      const { choices, blank = "automatic", show = (value) => value } = setting;
      const before = String(show(asSet(dataset.state, name)) ?? "");
      const control = choices ? select(choices, before) : html("input", { value: before, placeholder: blank });
      control.value = draft[name] ?? before;
      return { name, before, control, ...setting };
    });
  const editedEntries = () => entries.filter(({ control, before }) => control.value.trim() !== before);
  const unsaved = html("span.hint");
  const discardButton = actionButton("Discard", discard);

  function keepDraft() {
    const edited = editedEntries();
    drafts.set(dataset.identity, Object.fromEntries(edited.map(({ name, control }) => [name, control.value])));
    discardButton.hidden = !edited.length;
    fill(unsaved, edited.length > 0 && `Not saved yet: ${edited.map(({ label }) => label).join(", ")}.`);
  }
  keepDraft();

  function discard() {
    for (const { control, before } of editedEntries()) {
      control.value = before;
      control.dispatchEvent(new Event("input", { bubbles: true }));
    }
  }

  async function save() {
    // Only what was edited is sent, so as not to undo a change made elsewhere meanwhile.
    const edited = editedEntries();
    if (!edited.length) return "Nothing has changed.";
    const json = Object.fromEntries(edited.map((entry) => [entry.name, readEntry(entry)]));
    if (json.retain_days > 0) {
      await confirmFirst(`Delete events older than ${counted(json.retain_days, "day")}?`,
        "Their age counts from today, so this may be most or all of them. They cannot be brought back.", "Delete");
    }
    await store(dataset, json).catch(relabel(LABELS)).catch((error) => refuse(error, entries));
    for (const entry of edited) entry.before = entry.control.value.trim();
    keepDraft();
    onSaved();
    return "The settings are saved.";
  }

  function section([heading, settings]) {
    const own = entries.filter(({ name }) => name in settings);
    return own.length > 0 && [html("h3.section", heading), html("div.fields", own.map(({ label, control, hint }) => field(label, control, hint)))];
  }

  return html("form", { onsubmit: action(save), oninput: keepDraft },
    html("fieldset.stack", { disabled: !may("admin") },
      Object.entries(SECTIONS).map(section),
      may("admin") && html("div.inline", html("button.primary", "Save settings"), discardButton, unsaved)));
}

function readEntry({ name, label, control }) {
  try {
    return readSetting(name, control.value.trim());
  } catch (error) {
    throw Object.assign(new Error(`${label}: ${error.message}`), { control });
  }
}

/** Only the loss of old events has been agreed to, so `purge` is sent for nothing else. */
function store(dataset, json) {
  const put = (purge) => dataset.change("PUT", "", { json, query: { purge } });
  return put(false).catch((error) => (error.code === "retention_conflict" ? put(true) : Promise.reject(error)));
}

/** Throws the service's refusal in the page's words, with the control at fault. */
function refuse(error, entries) {
  const name = AT_FAULT[error.code] ?? error.field;
  const message = error.message
    .replace(ADVICE_FOR_PROGRAMS, "")
    .replace(`${LABELS.event_types}: Input should`, `${LABELS.event_types}: A role should`)
    .replaceAll(": Input should", " should")
    .replace(/\.?$/, ".");
  throw Object.assign(new Error(message), { control: entries.find((entry) => entry.name === name)?.control });
}

async function remove(dataset) {
  const held = counted(dataset.state.ratings, dataset.events ? "event" : "rating");
  await confirmFirst(`Delete “${dataset.name}”?`, `It holds ${held}. It cannot be brought back.`, "Delete");
  await dataset.call("DELETE", "");
  location.hash = "";
  return `${dataset.name} is deleted.`;
}
