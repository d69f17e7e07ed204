// The form for one set of list options: a request's, a scenario's or a variant's.

import { withLabels } from "../api.js";
import { fill, html } from "../dom.js";
import { field } from "../parts/blocks.js";
import { OPTION_LABELS, OPTIONS, setOptions } from "./list-options.js";

/** An option, the place inside it and the message, in what follows `body.` in a refusal. */
const REFUSAL = /^(\w+)(.*?): (.*)$/s;

/**
 * Shows the options that are set or `usual`, and a menu of the others that are `offered`. What is typed goes
 * into `typed`, by name, so it can outlive the form. An option that nobody touches is read as it was `saved`.
 */
export function optionsForm({ saved = {}, typed, offered = Object.keys(OPTIONS), usual = [] }) {
  const set = setOptions(saved);
  const controls = new Map();
  const fields = html("div.stack");
  const menu = html("select.adder", { "aria-label": "Add an option", oninput: (event) => event.stopPropagation(), onchange: addChosen });

  function add(name) {
    const { label, hint, kind } = OPTIONS[name];
    const control = kind.draw(typed[name] ?? (name in set ? kind.show(set[name]) : undefined));
    control.element.addEventListener("input", () => (typed[name] = control.typed()));
    controls.set(name, control);
    fields.append(control.element.matches("div") ? group(label, control.element, hint) : field(label, control.element, hint));
  }

  function offerTheRest() {
    const rest = offered.filter((name) => !controls.has(name));
    fill(menu, html("option", { value: "" }, "Add an option…"), rest.map((name) => html("option", { value: name }, OPTIONS[name].label)));
    menu.hidden = !rest.length;
  }

  function addChosen(event) {
    event.stopPropagation();
    const name = menu.value;
    add(name);
    offerTheRest();
    controls.get(name).boxAt("", "").focus();
  }

  /** The options as the API takes them. An error carries the `control` at fault. */
  function read() {
    const options = { ...set };
    for (const [name, control] of controls) {
      try {
        if (name in typed) options[name] = control.read();
      } catch (error) {
        error.message = `${OPTION_LABELS[name]}: ${error.message}`;
        throw error;
      }
    }
    return setOptions(options);
  }

  /** The service's refusal, such as `boost[1].by: Input should…`, in the form's words and with its `control`. Null if it is about no option here. */
  function blame(refusal) {
    const [, name, place, message] = REFUSAL.exec(refusal) ?? [];
    if (!controls.has(name)) return null;
    return Object.assign(new Error(sentenceAbout(OPTION_LABELS[name], message)), { control: controls.get(name).boxAt(place, message) });
  }

  offered.filter((name) => usual.includes(name) || name in set || name in typed).forEach(add);
  offerTheRest();
  return { element: html("div.stack", fields, menu), read, blame, boxOf: (name) => controls.get(name)?.boxAt("", "") };
}

/**
 * For `catch`. Throws a refusal in the words of the form that it is about. `forms` are pairs of a form and the
 * place of its options in the request, such as `body.variants.b`.
 */
export const blameForms = (forms) => (error) => {
  const [first] = error.message.split("; body.");
  for (const [form, place] of forms) {
    const blamed = first.startsWith(`${place}.`) && form.blame(first.slice(place.length + 1));
    if (blamed) throw blamed;
  }
  withLabels(error, OPTION_LABELS);
  error.control = forms.map(([form]) => form.boxOf(error.field)).find(Boolean);
  throw error;
};

/** The service's words, without those that only a program needs. */
function sentenceAbout(label, message) {
  const sentence = `${label}: ${message}`
    .replace(/: (Input|List|Dictionary) should/, " should")
    .replace(" after validation", "")
    .replace(/: In `\w+`, no/, ": No");
  return /[.?]$/.test(sentence) ? sentence : `${sentence}.`;
}

const group = (label, controls, hint) =>
  html("div.field", { role: "group", "aria-label": label }, html("span", label), controls, html("p.hint", hint));
