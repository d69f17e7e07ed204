// Puts the service's refusal of a file in the words of the upload's controls.

import { withLabels } from "../api.js";
import { withCode } from "../parts/code.js";
import { KIND, OPTIONS } from "./upload-options.js";

const CONTROLS = { feedback: KIND, ...OPTIONS };
const LABELS = Object.fromEntries(Object.entries(CONTROLS).map(([name, { label }]) => [name, label]));
const LIST_OF_NAMES = /\[('[^']*'(?:, '[^']*')*)\]/g;
const CHOICE = /`(\w+)` to (\w+)(?: or (?!to\b)(\w+))?/g;

/**
 * What only a program or the command line could do, and the page's way to do it. These match the service's
 * sentences, so tests/web/test_uploads.py has a real refusal for each.
 */
const PHRASES = [
  [/Send it to \/import\/items, or use `.*?`/, "Set `feedback` to items"],
  [/Send it to \/import, or use `.*?` without `.*?`/, "Set `feedback` to auto"],
  [/^query: (.)/, (_, initial) => initial.toUpperCase()],
  [/of the condition,/, "of `where`,"],
  [/add purge=true/, "set `purge` to true"],
  [/add `missing_values=([^`]*)`/, (_, codes) => `set \`missing_values\` to \`${codes.replaceAll("&missing_values=", ", ")}\``],
  [/, or to add if/, ", or to “Add to the totals” if"],
  [/[Ll]eave out `hide_missing`/, "set `hide_missing` to “No”"],
  [/retain_days=(\d+)/, "Keeping $1 days, as under “Settings”,"],
  [/in the dataset's setting `event_types`/, "in “Your own event types”, under the dataset’s “Settings”"],
];

const withPhrases = (message) => PHRASES.reduce((text, [phrase, instead]) => text.replace(phrase, instead), message);

function withChoices(text) {
  return text.replace(CHOICE, (whole, name, ...rest) => {
    const labels = rest.slice(0, 2).filter(Boolean).map((value) => CONTROLS[name]?.choices?.[value]);
    return labels.every(Boolean) ? `\`${name}\` to ${labels.map((label) => `“${label}”`).join(" or ")}` : whole;
  });
}

/** The message of a refusal, as content for an element. */
export function inPageWords(message) {
  const plain = withChoices(withPhrases(message)).replace(LIST_OF_NAMES, "$1");
  return withCode(withLabels(new Error(plain), LABELS).message);
}

/** The options that a refusal names, in its order. `feedback` stands for the kind of file. */
export function controlsNamed({ code, message }) {
  if (code === "invalid_filter") return ["where"];
  const names = [...withPhrases(message).matchAll(/`(\w+)`|query\.(\w+)|\b(\w+_\w+)\b/g)].map(([, ...found]) => found.find(Boolean));
  return [...new Set(names)].filter((name) => Object.hasOwn(CONTROLS, name));
}

/** The one setting that a refusal spells out, such as a condition that leaves out cancelled orders, or null. */
export function suggestion(message) {
  const found = [...withPhrases(message).matchAll(/[Ss]et `(where|missing_values)` to `([^`]+)`/g)];
  return found.length === 1 ? { name: found[0][1], value: found[0][2] } : null;
}
