// One item's neighbours at the rank being tried, compared with those at the highest rank.

import { path } from "../api.js";
import { html } from "../dom.js";
import { badge, card, empty } from "../parts/blocks.js";
import { itemName } from "../parts/links.js";
import { fetchNeighbors, neighborRows } from "../parts/neighbors.js";
import { itemPicker } from "../parts/search.js";
import { currentRoute, remember } from "../route.js";

/** Returns a card, whose `reload` follows `triedRank()`, or the rank in use while that is null. */
export function neighborPreview(dataset, triedRank) {
  let subject = null;
  const picker = itemPicker(dataset, "Choose", (item) => {
    remember({ item });
    list.reload();
  });

  async function findSubject(item, version) {
    const entry = item ? await dataset.get(path`/items/${item}`) : (await dataset.get("/popular", { limit: 1 })).items[0];
    const rank = dataset.state.model.max_rank;
    return { item, version, entry, best: entry && (await fetchNeighbors(dataset, "items", entry.item, { rank })) };
  }

  const list = dataset.follow(async () => {
    const [{ item }, version] = [currentRoute(), dataset.state.model_version];
    if (!subject || subject.item !== item || subject.version !== version) subject = await findSubject(item, version);
    const { entry, best } = subject;
    if (!entry) return empty("Choose an item");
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
  return Object.assign(card("See the effect", null, picker, list), { reload: list.reload });
}
