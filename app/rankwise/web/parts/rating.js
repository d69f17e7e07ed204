// The control with which a user rates an item, or adds an event, and the removal of a rating.

import { html } from "../dom.js";
import { action, actionButton, confirmFirst } from "./actions.js";
import { itemName } from "./links.js";
import { numberInput, readNumber } from "./numbers.js";

const MOST_BUTTONS = 6;

/** `save(rating)` stores the rating, which is undefined for an event. */
export function ratingControl(dataset, entry, save) {
  const name = itemName(entry);
  if (dataset.events) return actionButton("Add event", save, { "aria-label": `Add event on ${name}` });
  const [min, max] = dataset.state.scale ?? [];
  if (Number.isInteger(min) && Number.isInteger(max) && max - min < MOST_BUTTONS) {
    const values = Array.from({ length: max - min + 1 }, (_, step) => min + step);
    return html("div.points", values.map((value) =>
      actionButton(value, () => save(value), {
        "aria-label": `Rate ${name} ${value}`,
        "aria-pressed": String(value === entry.observed),
      })));
  }
  const input = ratingInput(dataset, { required: true, value: entry.observed, "aria-label": `Rating of ${name}` });
  return html("form.inline", { onsubmit: action(() => save(readRating(dataset, input.value))) },
    input, html("button", { "aria-label": `Rate ${name}` }, "Rate"));
}

export function ratingInput(dataset, attributes) {
  const { scale } = dataset.state;
  return numberInput({ signed: !scale || scale[0] < 0, ...attributes });
}

/** The rating in `text`, which must be on the dataset's scale. */
export function readRating(dataset, text) {
  const rating = readNumber(text);
  const [min, max] = dataset.state.scale ?? [-Infinity, Infinity];
  if (rating < min || rating > max) throw new Error(`${rating} was not saved: ratings here go from ${min} to ${max}.`);
  return rating;
}

export async function removeRating(dataset, user, entry, rating) {
  await confirmFirst(`Remove the rating of ${itemName(entry)}?`, `${user} gave it ${rating}.`, "Remove");
  await dataset.change("DELETE", "/ratings", { query: { user, item: entry.item } });
  return "The rating is removed.";
}
