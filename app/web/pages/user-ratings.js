import { path } from "../api.js";
import { html } from "../dom.js";
import { number } from "../format.js";
import { empty, rows } from "../parts/blocks.js";
import { itemLink } from "../parts/links.js";
import { live } from "../parts/live.js";

const FIRST_PAGE = 8;
const MOST_SHOWN = 2000;

/** A user's newest ratings. `control(entry)` ends each row. */
export function userRatings(dataset, user, control) {
  let limit = FIRST_PAGE;

  function showMore() {
    limit *= 4;
    list.reload();
  }

  const list = live(async () => {
    const { ratings, next_cursor: more } = await dataset.get(path`/users/${user}/ratings`, { limit });
    if (!ratings.length) return empty("Nothing yet", "This user is new to the dataset.");
    return [
      rows(ratings.map((entry) => [itemLink(dataset, entry), html("strong", number(entry.rating)), control(entry)])),
      more && limit < MOST_SHOWN && html("button", { onclick: showMore }, "Show more"),
    ];
  });
  return list;
}
