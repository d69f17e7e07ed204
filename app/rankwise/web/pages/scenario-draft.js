// A scenario as it is being edited.

import { draftStore } from "../parts/drafts.js";

const drafts = draftStore("scenarios");

/** A scenario that is not saved yet has no `name`. */
const keyOf = (dataset, name) => JSON.stringify([dataset.identity, name]);

/** `saved` is the scenario that the draft began from, and `typed` is what the options' form has been given since. */
function draftFrom(saved, { name = "", public: isPublic = false, variants = {}, ...options }) {
  return {
    saved,
    name,
    isPublic,
    options,
    typed: {},
    variants: Object.entries(variants).map(([variant, { share, ...own }]) => ({ name: variant, share, options: own, typed: {} })),
    isEdited: false,
  };
}

export const hasDraft = (dataset, name) => Boolean(drafts.get(keyOf(dataset, name))?.isEdited);

export const dropDraft = (dataset, name) => drafts.delete(keyOf(dataset, name));

/** The edits so far of a `saved` scenario or, with none, of a new one. */
export function draftOf(dataset, saved) {
  const key = keyOf(dataset, saved?.name);
  if (!hasDraft(dataset, saved?.name)) drafts.set(key, draftFrom(saved, saved ?? {}));
  return drafts.get(key);
}

/** Begins a new scenario with these options. */
export function startDraft(dataset, options) {
  drafts.set(keyOf(dataset), { ...draftFrom(undefined, options), isEdited: true });
}

/** A test needs two variants, so the first comes with a second. */
export function addVariant({ variants }) {
  do {
    const name = [..."abcdefghijklmnopqrstuvwxyz"].find((letter) => !variants.some((variant) => variant.name === letter));
    variants.push({ name, options: {}, typed: {} });
  } while (variants.length < 2);
  for (const variant of variants) setShare(variant, 1 / variants.length);
}

/** The others divide its users in proportion to their own shares. */
export function removeVariant({ variants }, removed) {
  variants.splice(variants.indexOf(removed), 1);
  const total = variants.reduce((sum, { share }) => sum + share, 0);
  for (const variant of variants) setShare(variant, total ? variant.share / total : 1 / variants.length);
}

function setShare(variant, share) {
  variant.share = share;
  variant.typedShare = undefined;
}
