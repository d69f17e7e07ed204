// A dataset's settings, and its deletion.

import { may } from "../access.js";
import { relabel } from "../api.js";
import { fill, html } from "../dom.js";
import { counted } from "../format.js";
import { action, actionButton, confirmFirst } from "../parts/actions.js";
import { card, field, select } from "../parts/blocks.js";

const numberOrWord = (text) => (text && Number.isFinite(Number(text)) ? Number(text) : text || null);
const listOf = (text) => text.split(",").map((part) => part.trim()).filter(Boolean);

/** By default a setting is a number, and an empty box is null. `only` is the feedback that it applies to. */
const SETTINGS = {
  feedback: { label: "The dataset holds", choices: { ratings: "Ratings", events: "Events" }, hint: "Can change only while it holds none." },
  scale: {
    label: "Scale", only: "ratings", blank: "none", hint: "The lowest and highest rating, as in 1, 5.",
    show: (scale) => scale?.join(", "), read: (text) => (text ? listOf(text).map(numberOrWord) : null),
  },
  like_threshold: { label: "Liked from", only: "ratings", hint: "The rating from which an item counts as liked." },
  method: { label: "Method", only: "ratings", choices: { auto: "Automatic", bayesian: "Bayesian", classic: "Classic" }, hint: "How ratings are predicted." },
  rank: { label: "Rank for ratings", only: "ratings", hint: "The rank used to predict them." },
  fill: {
    label: "Fill", only: "ratings", hint: "For the classic method: user_mean, item_mean or a number.",
    blank: "user_mean", read: (text) => numberOrWord(text || "user_mean"),
  },
  target_precision: {
    label: "Target precision", hint: "From 0 to 1. The automatic ranks aim for it.",
    blank: "0.9", read: (text) => numberOrWord(text || "0.9"),
  },
  max_rank: { label: "Ranks kept", hint: "For neighbours, up to 1,024." },
  neighbor_rank: { label: "Rank for neighbours", hint: "Unless users or items have their own." },
  item_neighbor_rank: { label: "Rank for similar items" },
  user_neighbor_rank: { label: "Rank for similar users" },
  event_types: {
    label: "Your own event types", blank: "none", hint: "Each with its role, as in scroll=view, like=purchase.",
    show: (roles) => Object.entries(roles).map((pair) => pair.join("=")).join(", "),
    read: (text) => Object.fromEntries(listOf(text).map((pair) => [pair.split("=")[0].trim(), pair.split("=")[1]?.trim() ?? ""])),
  },
  retain_days: { label: "Days to keep events", blank: "for ever", hint: "Older dated events are deleted." },
  fit_every_hours: { label: "Hours between fits", hint: "By default, a fit comes when enough has changed." },
  catalogue_only: {
    label: "Items with no description", choices: { "": "Automatic", true: "Keep off lists", false: "Allow on lists" },
    hint: "By default they are kept off once the catalogue is nearly complete.",
    read: (text) => (text ? text === "true" : null),
  },
};

const LABELS = Object.fromEntries(Object.entries(SETTINGS).map(([name, { label }]) => [name, label]));

/** For each dataset, what was typed and not saved yet. It outlives the form, which another tab or a colleague's change replaces. */
const drafts = new Map();

function draftOf({ name, state }) {
  const key = `${state.created_at} ${name}`;
  if (!drafts.has(key)) drafts.set(key, new Map());
  return drafts.get(key);
}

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
  const draft = draftOf(dataset);
  const entries = Object.entries(SETTINGS)
    .filter(([, { only }]) => !only || only === dataset.state.feedback)
    .map(([name, setting]) => {
      const { choices, blank = "automatic", show = (value) => value } = setting;
      const before = String(show(asSet(dataset.state, name)) ?? "");
      const control = choices ? select(choices, before) : html("input", { value: before, placeholder: blank });
      control.value = draft.get(name) ?? before;
      return { name, before, control, ...setting };
    });
  const editedEntries = () => entries.filter(({ control, before }) => control.value.trim() !== before);
  const unsaved = html("span.hint");

  function keepDraft() {
    const edited = editedEntries();
    draft.clear();
    for (const { name, control } of edited) draft.set(name, control.value);
    fill(unsaved, edited.length > 0 && `Not saved yet: ${edited.map(({ label }) => label).join(", ")}.`);
  }
  keepDraft();

  async function save() {
    // Only what was edited is sent, so as not to undo a change made elsewhere meanwhile.
    const edited = editedEntries();
    if (!edited.length) return "Nothing has changed.";
    const json = Object.fromEntries(edited.map(({ name, control, read = numberOrWord }) => [name, read(control.value.trim())]));
    const purge = json.retain_days > 0;
    if (purge) {
      await confirmFirst(`Delete events older than ${counted(json.retain_days, "day")}?`,
        "Their age counts from today, so this may be most or all of them. They cannot be brought back.", "Delete");
    }
    await dataset.change("PUT", "", { json, query: { purge } }).catch(relabel(LABELS));
    for (const entry of edited) {
      entry.before = entry.control.value.trim();
      draft.delete(entry.name);
    }
    onSaved();
    return "The settings are saved.";
  }

  return html("form", { onsubmit: action(save), oninput: keepDraft },
    html("fieldset.stack", { disabled: !may("admin") },
      html("div.fields", entries.map(({ label, control, hint }) => field(label, control, hint))),
      may("admin") && html("div.inline", html("button.primary", "Save settings"), unsaved)));
}

async function remove(dataset) {
  const held = counted(dataset.state.ratings, dataset.events ? "event" : "rating");
  await confirmFirst(`Delete “${dataset.name}”?`, `It holds ${held}. It cannot be brought back.`, "Delete");
  await dataset.call("DELETE", "");
  location.hash = "";
  return `${dataset.name} is deleted.`;
}
