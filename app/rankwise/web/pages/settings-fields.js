// A dataset's settings as people read and type them.

import { readNumber, readWholeNumber } from "../parts/numbers.js";

const listOf = (text) => text.split(",").map((part) => part.trim()).filter(Boolean);

function readScale(text) {
  const ends = listOf(text).map(readNumber);
  if (ends.length !== 2 || ends[0] >= ends[1]) throw new Error("Type the lowest rating and then the highest, as in 1, 5 or 0.5, 5.");
  return ends;
}

function readFill(text) {
  if (text === "user_mean" || text === "item_mean") return text;
  if (/[a-z]/i.test(text)) throw new Error("Type user_mean, item_mean or a number.");
  return readNumber(text);
}

function readEventType(text) {
  const pair = text.split("=").map((part) => part.trim());
  if (pair.length !== 2 || pair.includes("")) throw new Error(`Give “${text}” as a type and its role, as in scroll=view.`);
  return pair;
}

/**
 * The settings under their headings. `read` takes the text of a box, and by default a whole number. An empty box
 * shows `blank`, and stands for `unset`, by default null. `only` is the feedback that a setting applies to.
 */
export const SECTIONS = {
  "Data": {
    feedback: { label: "The dataset holds", choices: { ratings: "Ratings", events: "Events" }, hint: "Can change only while it holds none.", read: String },
    scale: {
      label: "Scale", only: "ratings", blank: "none", hint: "The lowest and highest rating, as in 1, 5.",
      show: (scale) => scale?.join(", "), read: readScale,
    },
    like_threshold: { label: "Liked from", only: "ratings", hint: "The rating from which an item counts as liked.", read: readNumber },
    event_types: {
      label: "Your own event types", blank: "none", unset: {}, hint: "Each with its role, as in scroll=view, like=purchase.",
      show: (roles) => Object.entries(roles).map((pair) => pair.join("=")).join(", "),
      read: (text) => Object.fromEntries(listOf(text).map(readEventType)),
    },
    retain_days: { label: "Days to keep events", blank: "for ever", hint: "Older dated events are deleted." },
  },
  "Lists and fits": {
    catalogue_only: {
      label: "Items with no description", choices: { "": "Automatic", true: "Keep off lists", false: "Allow on lists" },
      hint: "By default they are kept off once the catalogue is nearly complete.",
      read: (text) => text === "true",
    },
    fit_every_hours: { label: "Hours between fits", hint: "By default, a fit comes when enough has changed.", read: readNumber },
  },
  "Predicted ratings": {
    method: {
      label: "Method", only: "ratings", choices: { auto: "Automatic", bayesian: "Bayesian", classic: "Classic" },
      hint: "Automatic takes whichever predicts better.", read: String,
    },
    rank: { label: "Rank for ratings", only: "ratings", hint: "How many numbers describe each user and item." },
    fill: {
      label: "Fill", only: "ratings", hint: "What the classic method puts in gaps: user_mean, item_mean or a number.",
      blank: "user_mean", unset: "user_mean", read: readFill,
    },
  },
  "Similar users and items": {
    target_precision: {
      label: "Target precision", hint: "From 0 to 1. The automatic ranks aim for it.", blank: "0.9", unset: 0.9, read: readNumber,
    },
    max_rank: { label: "Ranks kept", hint: "The highest rank that can be chosen, up to 1,024." },
    neighbor_rank: { label: "Rank for neighbours", hint: "Unless users or items have their own." },
    item_neighbor_rank: { label: "Rank for similar items" },
    user_neighbor_rank: { label: "Rank for similar users" },
  },
};

export const SETTINGS = Object.assign({}, ...Object.values(SECTIONS));

export const LABELS = Object.fromEntries(Object.entries(SETTINGS).map(([name, { label }]) => [name, label]));

export function readSetting(name, text) {
  const { read = readWholeNumber, unset = null } = SETTINGS[name];
  return text ? read(text) : unset;
}
