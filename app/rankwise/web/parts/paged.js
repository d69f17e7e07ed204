// A list that starts short and always has a way to more.

import { html } from "../dom.js";
import { currentRoute, remember } from "../route.js";

const GROWTH = 4;

/**
 * How much of a list is shown, which the address keeps under `key`. Returns the `count`, and the
 * button that raises it and calls `reload`.
 */
export function extent(key, first, reload) {
  const count = Math.max(Math.floor(currentRoute()[key]) || 0, first);
  function onclick() {
    remember({ [key]: count * GROWTH });
    reload();
  }
  return { count, more: html("button", { type: "button", onclick }, "Show more") };
}

/** A region that follows the dataset. `load(count)` returns the content, and whether there is more. */
export function paged(dataset, key, first, load, select) {
  const region = dataset.follow(async () => {
    const { count, more } = extent(key, first, () => region.reload());
    const [content, hasMore] = await load(count);
    return [content, Boolean(hasMore) && more];
  }, select);
  return region;
}
