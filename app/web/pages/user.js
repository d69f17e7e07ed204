// All that the service says about one user. Every part follows a new rating at once.

import { path } from "../api.js";
import { html } from "../dom.js";
import { actionButton } from "../parts/actions.js";
import { predictionBar } from "../parts/bars.js";
import { card, empty, rows, searchBox } from "../parts/blocks.js";
import { itemLink, itemName } from "../parts/links.js";
import { live } from "../parts/live.js";
import { servedNeighbors } from "../parts/neighbors.js";
import { ratingControl } from "../parts/rating.js";
import { userRatings } from "./user-ratings.js";

const REASONS_SHOWN = 2;
const MATCHES_SHOWN = 5;
const BASES = {
  fold_in: "Includes ratings newer than the model.",
  popular: "Nothing is known of this user’s taste yet, so these are popular items.",
};

export function userView(dataset, user) {
  const own = path`/users/${user}`;

  async function write(method, url, json, query) {
    await dataset.change(method, url, json, query);
    for (const part of parts) part.reload();
  }

  /** Rows of items, each with its prediction and a way to rate it. */
  async function rateable(entries) {
    const pairs = entries.map(({ item }) => ({ user, item }));
    const { predictions = [] } = dataset.events ? {} : await dataset.post("/predictions", { pairs });
    return rows(entries.map((entry, place) => [
      [itemLink(dataset, entry), reasons(entry)],
      predictions[place] && predictionBar(predictions[place], dataset.state.scale),
      ratingControl(dataset, { ...entry, ...predictions[place] }, async (rating) => {
        await write("POST", "/ratings", { user, item: entry.item, rating });
        return `Saved for ${itemName(entry)}.`;
      }),
    ]));
  }

  const recommended = live(async () => {
    const { items, basis } = await dataset.get(`${own}/recommendations`, { explain: true });
    if (!items.length) return empty("Nothing left to recommend", "There is no item that this user has not tried.");
    return [await rateable(items), BASES[basis] && html("p.hint", BASES[basis])];
  });

  const search = searchBox("Search items", () => matches.reload());
  const matches = live(async () => {
    const { items } = await dataset.get("/items", { q: search.value, limit: MATCHES_SHOWN });
    return items.length ? rateable(items) : empty("No item matches", "Try fewer words.");
  });

  const history = userRatings(dataset, user, (entry) =>
    actionButton("Remove", () => write("DELETE", "/ratings", undefined, { user, item: entry.item }), {
      class: "quiet",
      "aria-label": `Remove ${itemName(entry)}`,
    }));

  const neighbors = live(async () => {
    const { ratings } = await dataset.get(`${own}/ratings`, { limit: 1 });
    return ratings.length ? servedNeighbors(dataset, "users", user) : empty("No neighbours yet");
  });

  const parts = [recommended, matches, history, neighbors];
  dataset.watch((state) => !state.model, () => parts.forEach((part) => part.reload()));
  const guide = dataset.events
    ? "Add an event, and the list follows at once."
    : "Rate one, and the list follows. A range beside a prediction holds four in five real ratings.";
  return html("div.columns",
    html("div.stack",
      card("Recommendations", guide, recommended),
      card(dataset.events ? "Any item" : "Predict or rate any item", null, search, matches)),
    html("div.stack",
      card(dataset.events ? "Events" : "Ratings", "Newest first.", history),
      card("Similar users", null, neighbors)));
}

function reasons({ because }) {
  if (!because?.length) return null;
  const withRating = (reason) => itemName(reason) + (reason.rating === null ? "" : ` (${reason.rating})`);
  return html("p.hint", `Because of ${because.slice(0, REASONS_SHOWN).map(withRating).join(" and ")}`);
}
