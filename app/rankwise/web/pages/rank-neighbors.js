// One item's or user's neighbours at the rank being tried, compared with those at the highest rank.

import { path } from "../api.js";
import { html } from "../dom.js";
import { badge, card, empty, idForm } from "../parts/blocks.js";
import { itemName } from "../parts/links.js";
import { fetchNeighbors, neighborRows } from "../parts/neighbors.js";
import { itemPicker } from "../parts/search.js";
import { currentRoute, remember } from "../route.js";

/** For each axis, the key of the address that holds the choice, and the id and name of the one chosen or of an example. */
const SUBJECTS = {
  items: {
    key: "item",
    async find(dataset, item) {
      const entry = item ? await dataset.get(path`/items/${item}`) : (await dataset.get("/popular", { limit: 1 })).items[0];
      return entry && { id: entry.item, name: itemName(entry) };
    },
  },
  users: {
    key: "user",
    async find(dataset, user) {
      const id = user ?? (await dataset.get("/users", { limit: 1 })).users[0];
      return id && { id, name: `user ${id}` };
    },
  },
};

/** Returns a card, whose `reload` follows the `axis` and the `rank` that `tried()` gives. A null rank is the one in use. */
export function neighborPreview(dataset, tried) {
  let known = {};

  function choose(changes) {
    remember(changes);
    list.reload();
  }
  const itemChoice = html("div.stack", itemPicker(dataset, "Choose", (item) => choose({ item })));
  const userChoice = idForm("User id", "Choose", (user) => choose({ user }));

  /** It is kept, so that a step of the slider costs one request. */
  async function subjectWithBest(axis) {
    const chosen = currentRoute()[SUBJECTS[axis].key];
    const question = JSON.stringify([axis, chosen, dataset.state.model_version]);
    if (known.question !== question) {
      const subject = await SUBJECTS[axis].find(dataset, chosen);
      const best = subject && (await fetchNeighbors(dataset, axis, subject.id, { rank: dataset.state.model.max_rank }));
      known = { question, subject, best };
    }
    return known;
  }

  const list = dataset.follow(async () => {
    const { axis, rank: triedRank } = tried();
    itemChoice.hidden = axis !== "items";
    userChoice.hidden = axis !== "users";
    const { subject, best } = await subjectWithBest(axis);
    if (!subject) return empty("There is nothing to compare yet");

    const query = triedRank ? { rank: Math.min(triedRank, best.rank) } : {};
    const { neighbors, rank } = await fetchNeighbors(dataset, axis, subject.id, query);
    const isKept = (id) => best.neighbors.some((neighbor) => neighbor.id === id);
    const kept = neighbors.filter(({ id }) => isKept(id)).length;
    return [
      html("h3", `Most like ${subject.name}`),
      neighbors.length > 0 && rank < best.rank &&
        html("p.hint", `At rank ${rank}, ${kept} of ${best.neighbors.length} are the same as at rank ${best.rank}.`),
      neighborRows(dataset, axis, neighbors, (id) => !isKept(id) && badge("differs", "warn")),
    ];
  });
  return Object.assign(card("See the effect", null, itemChoice, userChoice, list), { reload: list.reload });
}
