// The users whom the table shows, in an order that saving a rating does not change.

import { rememberedList, rememberList } from "../route.js";

export const MOST_USERS = 50;

/**
 * The service stores a user with their first rating. So the browser keeps the rows that were added here, and
 * the address carries them to a colleague.
 */
export function tableRows(dataset) {
  const key = `rankwise-rows ${dataset.identity}`;
  const added = new Set([...JSON.parse(localStorage.getItem(key) ?? "[]"), ...rememberedList("new")]);

  function keep() {
    localStorage.setItem(key, JSON.stringify([...added]));
    rememberList("new", [...added]);
  }
  if (added.size) keep();

  return {
    async load() {
      const { users } = await dataset.get("/users", { limit: MOST_USERS });
      return [...users.filter((user) => !added.has(user)), ...added];
    },
    wasAdded: (user) => added.has(user),
    add(user) {
      added.add(user);
      keep();
    },
    remove(user) {
      added.delete(user);
      keep();
    },
  };
}
