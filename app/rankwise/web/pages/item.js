// All that the service says about one item.

import { path } from "../api.js";
import { html } from "../dom.js";
import { asText, fixed, number } from "../format.js";
import { badge, card, facts, stats } from "../parts/blocks.js";
import { itemName } from "../parts/links.js";
import { servedNeighbors } from "../parts/neighbors.js";

export function itemView(dataset, item) {
  return dataset.follow(async () => {
    const entry = await dataset.get(path`/items/${item}`);
    return card(itemName(entry), `Item ${item}`,
      html("div.inline", entry.hidden && badge("Hidden", "warn"), entry.tags.map((tag) => badge(tag))),
      entry.metadata && facts(Object.entries(entry.metadata).map(([name, value]) => [name, asText(value)])),
      dataset.state.model && (await reception(dataset, item)),
      html("h3", "Similar items"),
      await servedNeighbors(dataset, "items", item));
  });
}

/** How many have rated an item that may be shown, and what a newcomer is expected to give it. */
async function reception(dataset, item) {
  const [{ items: [popular] }, { predictions: [guess] = [] }] = await Promise.all([
    dataset.get("/popular", { candidates: item }),
    dataset.events ? {} : dataset.post("/predictions", { items: [item] }),
  ]);
  return stats(...[
    popular && dataset.events && ["Users and guests", number(popular.score), "each guest’s session counts as one"],
    popular && !dataset.events && ["Ratings", number(popular.score)],
    guess && ["A newcomer would give it", fixed(guess.rating), guess.low != null && `likely ${fixed(guess.low)}–${fixed(guess.high)}`],
  ].filter(Boolean));
}
