// Numbers that people type. A browser's own number box will not do: arrow keys and the wheel change its
// value, and it drops a decimal comma, so that 4,5 becomes 45.

import { html } from "../dom.js";

const DECIMAL = /^[+-]?(\d+[.,]?\d*|[.,]\d+)$/;
const MAYBE_THOUSANDS = /^[+-]?[1-9]\d{0,2},\d{3}$/;

/** A box whose number is replaced by what is typed next. A phone's decimal keypad has no minus, hence `signed`. */
export function numberInput({ signed, ...attributes }) {
  function selectUnedited() {
    if (input.value === input.defaultValue) input.select();
  }
  const input = html("input.number", {
    inputmode: !signed && "decimal", autocomplete: "off", onfocus: selectUnedited, onclick: selectUnedited, ...attributes,
  });
  return input;
}

/** The number in `text`, which may have a decimal point or a decimal comma. */
export function readNumber(text) {
  const typed = text.trim();
  if (!DECIMAL.test(typed)) throw new Error(`“${typed}” is not a number.`);
  const withPoint = typed.replace(",", ".");
  if (MAYBE_THOUSANDS.test(typed)) throw new Error(`“${typed}” can be read in two ways. Type ${typed.replace(",", "")} or ${withPoint}.`);
  return Number(withPoint);
}

export function readWholeNumber(text) {
  const count = readNumber(text);
  if (!Number.isInteger(count)) throw new Error(`“${text}” is not a whole number.`);
  return count;
}
