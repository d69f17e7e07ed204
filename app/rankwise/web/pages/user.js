// All that the service says about one user.

import { may } from "../access.js";
import { path } from "../api.js";
import { html } from "../dom.js";
import { predictionBar } from "../parts/bars.js";
import { basisNote, isModelled } from "../parts/basis.js";
import { badge, card, empty, rows } from "../parts/blocks.js";
import { itemLink, itemName, toldApart } from "../parts/links.js";
import { servedNeighbors } from "../parts/neighbors.js";
import { paged } from "../parts/paged.js";
import { ratingControl } from "../parts/rating.js";
import { reasonNote } from "../parts/reasons.js";
import { itemSearch } from "../parts/search.js";
import { readmitButton } from "./suspects.js";
import { eventsCard, ratingsCard } from "./user-history.js";
import { newcomerNotice } from "./user-search.js";

const FIRST_PAGE = 10;

export function userView(dataset, user) {
  const own = path`/users/${user}`;

  /** Rows of items, each with its prediction and a way to rate it. */
  async function rateable(entries) {
    const pairs = entries.map(({ item }) => ({ user, item }));
    const { predictions = [] } = dataset.events ? {} : await dataset.post("/predictions", { pairs });
    return rows(toldApart(entries).map((entry, place) => [
      [itemLink(dataset, entry), entry.hidden && badge("Hidden", "warn"), reasonNote(dataset, entry)],
      predictions[place] && isModelled(predictions[place]) && predictionBar(predictions[place], dataset.state.scale),
      may("write") && ratingControl(dataset, { ...entry, observed: predictions[place]?.observed }, async (rating) => {
        await dataset.change("POST", "/ratings", { json: { user, item: entry.item, rating } });
        return `Saved for ${itemName(entry)}.`;
      }),
    ]));
  }

  const recommended = paged(dataset, "shown", FIRST_PAGE, async (count) => {
    const list = await dataset.pages(`${own}/recommendations`, { explain: true }, count);
    if (!list.items.length) return [empty("Nothing left to recommend", "There is no item that this user has not tried.")];
    return [[await rateable(list.items), basisNote(dataset, list)], list.next_cursor];
  });

  const neighbors = dataset.follow(async () => {
    const { ratings } = await dataset.get(`${own}/ratings`, { limit: 1 });
    return ratings.length ? servedNeighbors(dataset, "users", user) : empty("No neighbours yet");
  });

  const exclusion = dataset.follow(async () =>
    (await dataset.pages("/excluded-users")).users.includes(user) &&
      html("div.notice.warn",
        html("span", "This user is excluded: no model learns from them, and they are nobody’s neighbour."),
        readmitButton(dataset, [user])));

  const guide = dataset.events
    ? may("write") && "An event added here counts as a purchase."
    : "A range beside a prediction holds four in five real ratings.";
  return [newcomerNotice(dataset, user), exclusion, html("div.columns",
    html("div.stack",
      card("Recommendations", guide, recommended),
      card("Any item", null, itemSearch(dataset, rateable))),
    html("div.stack",
      !dataset.events && ratingsCard(dataset, user),
      (dataset.events || dataset.state.events > 0) && eventsCard(dataset, user),
      card("Similar users", null, neighbors)))];
}
