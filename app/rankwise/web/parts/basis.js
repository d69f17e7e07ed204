// What an answer rests on, where that is not simply the model.

import { html } from "../dom.js";

const BASES = {
  fold_in: "Includes changes newer than the model.",
  popular: "Nothing is known of this user’s taste yet, so these are popular items.",
};

/** Before the first fit, and for a newcomer, the API answers with a plain average. */
export const isModelled = ({ basis }) => basis === "model" || basis === "fold_in";

export function basisNote(dataset, { basis }) {
  const note = dataset.state.model ? BASES[basis] : "There is no model yet, so these are simply popular items.";
  return note && html("p.hint", note);
}
