// The kinds of value that a list's options have, each with its control.
//
// A kind has `describe(value)`, which gives words, `show(value)`, which gives what a person would type for it, and
// `draw(typed)`, which gives a control. A control has an `element`, its `typed()` content, and `read()`, which gives
// the value, or null if it is blank. `boxAt(place, message)` finds the box that a refusal is about.

import { html } from "../dom.js";
import { numberInput, readNumber, readWholeNumber } from "../parts/numbers.js";

const CODE = { autocapitalize: "off", spellcheck: "false" };
const IDS_DESCRIBED = 5;

const split = (typed, separator) => typed.split(separator).map((part) => part.trim()).filter(Boolean);

/** Runs `read` on a box's text, and blames the box if that fails. */
export function readBox(box, read) {
  try {
    return read(box.value.trim());
  } catch (error) {
    throw Object.assign(error, { control: box });
  }
}

function oneBox({ make, read, show = String, describe = show }) {
  function draw(typed = "") {
    const box = make();
    box.value = typed;
    return {
      element: box,
      typed: () => box.value,
      read: () => (box.value.trim() ? readBox(box, read) : null),
      boxAt: () => box,
    };
  }
  return { show, describe, draw };
}

export const number = oneBox({ make: () => numberInput({}), read: readNumber });

export const wholeNumber = oneBox({ make: () => numberInput({}), read: readWholeNumber });

export const text = (placeholder) => oneBox({ make: () => html("textarea", { rows: 2, placeholder, ...CODE }), read: String });

export const names = (placeholder) => oneBox({
  make: () => html("input", { placeholder, ...CODE }),
  read: (typed) => split(typed, ","),
  show: (list) => list.join(", "),
});

/** One to a line, since an id may hold a comma. */
export const ids = oneBox({
  make: () => html("textarea", { rows: 2, ...CODE }),
  read: (typed) => split(typed, "\n"),
  show: (list) => list.join("\n"),
  describe(list) {
    const more = list.length > IDS_DESCRIBED ? ` and ${list.length - IDS_DESCRIBED} more` : "";
    return list.slice(0, IDS_DESCRIBED).join(", ") + more || "none";
  },
});

/** `choices` are pairs of a value and its label. */
export const choice = (choices) => oneBox({
  make: () => html("select", html("option", { value: "" }, "Not set"), choices.map(([value, label]) => html("option", { value: String(value) }, label))),
  read: (typed) => choices.find(([value]) => String(value) === typed)[0],
  describe: (chosen) => choices.find(([value]) => value === chosen)[1],
});

/** Rows of a text and a number. A blank row follows the last, for the next pair. */
export function pairs({ labels, example, usual, sign, whole, unique, toPairs, fromPairs }) {
  function draw(typed = []) {
    const rows = [];
    const element = html("div.field", { oninput: () => rows.at(-1).key.value && addRow() });
    const filled = () => rows.filter(({ key }) => key.value.trim());

    function addRow([keyText, amountText] = ["", usual]) {
      const key = html("input", { "aria-label": labels[0], placeholder: example, value: keyText, ...CODE });
      const amount = numberInput({ "aria-label": labels[1], value: amountText });
      rows.push({ key, amount });
      element.append(html("div.pair", key, html("span.hint", sign), amount));
    }

    function read() {
      const found = [];
      for (const { key, amount } of filled()) {
        const name = key.value.trim();
        if (unique && found.some(([earlier]) => earlier === name)) {
          throw Object.assign(new Error(`“${name}” is there twice.`), { control: key });
        }
        found.push([name, readBox(amount, whole ? readWholeNumber : readNumber)]);
      }
      return found.length ? fromPairs(found) : null;
    }

    /** `place` is `[1].when`, `[1].by`, `.brand` for the number of that key, or empty. */
    function boxAt(place, message) {
      const [, position, part] = /^\[(\d+)\]\.(\w+)/.exec(place) ?? [];
      if (position) return filled()[position][part === "by" ? "amount" : "key"];
      const ofNumber = filled().find(({ key }) => place === `.${key.value.trim()}`);
      const quoted = filled().find(({ key }) => message.includes(`has '${key.value.trim()}'`));
      return ofNumber?.amount ?? (quoted ?? filled().at(-1) ?? rows[0]).key;
    }

    typed.forEach((pair) => addRow(pair));
    addRow();
    return { element, typed: () => filled().map(({ key, amount }) => [key.value, amount.value]), read, boxAt };
  }
  const describe = (value) => toPairs(value).map(([key, amount]) => `${key} (${sign} ${amount})`).join(", ");
  return { show: toPairs, describe, draw };
}
