// One item's neighbours at the rank being tried, compared with those at the highest rank.

import { html } from "../dom.js";
import { badge, card, empty, searchBox } from "../parts/blocks.js";
import { itemName } from "../parts/links.js";
import { live } from "../parts/live.js";
import { fetchNeighbors, neighborRows } from "../parts/neighbors.js";

/** Returns a card, whose `reload` follows `triedRank()`, or the rank in use while that is null. */
export function neighborPreview(dataset, triedRank) {
  let subject = null;
  const search = searchBox("Try another item", () => list.reload());

  async function findSubject(words, version) {
    const { items: [entry] } = await dataset.get(words ? "/items" : "/popular", { limit: 1, ...(words && { q: words }) });
    const rank = dataset.state.model.max_rank;
    return { words, version, entry, best: entry && (await fetchNeighbors(dataset, "items", entry.item, { rank })) };
  }

  const list = live(async () => {
    const [words, version] = [search.value.trim(), dataset.state.model_version];
    if (subject?.words !== words || subject.version !== version) subject = await findSubject(words, version);
    const { entry, best } = subject;
    if (!entry) return empty("No item matches", "Try fewer words.");
    const query = triedRank() ? { rank: Math.min(triedRank(), best.rank) } : {};
    const { neighbors, rank } = await fetchNeighbors(dataset, "items", entry.item, query);
    const isKept = (id) => best.neighbors.some((neighbor) => neighbor.id === id);
    const kept = neighbors.filter(({ id }) => isKept(id)).length;
    return [
      html("h3", `Most like ${itemName(entry)}`),
      neighbors.length > 0 &&
        html("p.hint", `At rank ${rank}, ${kept} of ${best.neighbors.length} are the same as at rank ${best.rank}.`),
      neighborRows(dataset, "items", neighbors, (id) => !isKept(id) && badge("differs", "warn")),
    ];
  });
  return Object.assign(card("See the effect", null, search, list), { reload: list.reload });
}
