// The options of a list, as people read them.

import { choice, ids, names, number, pairs, text, wholeNumber } from "./option-kinds.js";

const boosts = pairs({
  labels: ["Boost when", "Boost by"], example: "stock > 3", usual: 2, sign: "×",
  toPairs: (boost) => boost.map(({ when, by }) => [when, by]),
  fromPairs: (typed) => typed.map(([when, by]) => ({ when, by })),
});

const quotas = pairs({
  labels: ["Limit each", "Limit to"], example: "brand", usual: 2, sign: "≤", whole: true, unique: true,
  toPairs: Object.entries,
  fromPairs: Object.fromEntries,
});

/** Under the API's names. Every list takes an option, unless it is for `some` lists or for a `scenario` only. */
export const OPTIONS = {
  kind: {
    label: "Relation", only: "some", hint: "For a list beside an item. The default is similar items.",
    kind: choice([["similar", "Similar to the item"], ["together", "Goes with the item"], ["next", "Comes after the item"]]),
  },
  days: { label: "Days of trending", only: "some", kind: number, hint: "The trending list counts exactly this many days. By default, older activity fades." },
  limit: { label: "Length", kind: wholeNumber, hint: "How many items the list has. The default is 10." },
  filter: { label: "Filter", kind: text("price < 20 AND 'sale' IN tags"), hint: "A condition on metadata, title and tags, as in SQL." },
  boost: { label: "Boosts", kind: boosts, hint: "Multiplies the scores of the items that meet a condition." },
  max_per: { label: "Limit for each kind", kind: quotas, hint: "So many items for each value of a metadata key, or of tags." },
  diversity: { label: "Diversity", kind: number, hint: "From 0 to 1. Gives up relevance to avoid items that are alike." },
  rank_by: {
    label: "Order", only: "some", hint: "For a user’s or a guest’s list. Trending is not personal, so it makes a test’s control.",
    kind: choice([
      ["relevance", "Relevance"], ["rating", "Predicted rating"], ["similar_users", "What similar users liked"],
      ["similar_items", "Nearest to what the user liked"], ["trending", "Trending"],
    ]),
  },
  rotate: { label: "Rotation", only: "scenario", kind: number, hint: "From 0 to 1. The share of its score that an item loses each time a user ignores it." },
  explore: { label: "Room for new items", only: "scenario", kind: number, hint: "From 0 to 1. The share of places that go to new items, drawn afresh for each list." },
  include_rated: {
    label: "Items the user already has", kind: choice([[true, "Allow"], [false, "Leave out"]]),
    hint: "By default a user’s own list leaves them out, and the other lists allow them.",
  },
  tag: { label: "With all of these tags", kind: ids, hint: "One tag to a line." },
  without_tag: { label: "With none of these tags", kind: ids, hint: "One tag to a line." },
  exclude: { label: "Leave out these items", kind: ids, hint: "One id to a line." },
  candidates: { label: "Only these items", kind: ids, hint: "One id to a line." },
  keep: {
    label: "Keep every item given", kind: choice([[true, "Yes"], [false, "No"]]),
    hint: "With “Only these items”, also returns those that are unknown, or that the user already has.",
  },
  fields: { label: "Metadata to return", kind: names("price, brand"), hint: "Keys, with commas between them." },
  explain: {
    label: "Return reasons", only: "some", kind: choice([[true, "Yes"], [false, "No"]]),
    hint: "Whether your site gets each item’s reason with a personal list. The preview always shows it.",
  },
};

export const OPTION_LABELS = Object.fromEntries(Object.entries(OPTIONS).map(([name, { label }]) => [name, label]));

/** The API spells an unset option as null or as empty. No `candidates` at all is a rule, though. */
function isSet(name, value) {
  if (value == null) return false;
  return name === "candidates" || typeof value !== "object" || Object.keys(value).length > 0;
}

export const setOptions = (options) => Object.fromEntries(Object.entries(options).filter(([name, value]) => isSet(name, value)));

/** Pairs of a label and a text, for the options that are set. */
export const describeOptions = (options) =>
  Object.entries(OPTIONS)
    .filter(([name]) => isSet(name, options[name]))
    .map(([name, { label, kind }]) => [label, kind.describe(options[name])]);
