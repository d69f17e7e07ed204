// Finds users by the start of their ids.

import { html } from "../dom.js";
import { card, empty, idForm, readId, rows } from "../parts/blocks.js";
import { userLink } from "../parts/links.js";
import { paged } from "../parts/paged.js";
import { kept, remember } from "../route.js";

const FIRST_USERS = 6;
const SUGGESTIONS = 3;

export const userForm = (dataset) =>
  idForm("User id", "Look up", (user) => {
    location.hash = dataset.href({ tab: "lookup", user });
  });

export function userFinder(dataset) {
  const form = userForm(dataset);
  const box = kept("user_q", form.querySelector("input"));
  const matches = paged(dataset, "users", FIRST_USERS, async (count) => {
    const q = readId(box.value);
    const { users, next_cursor: more } = await dataset.pages("/users", q ? { q } : {}, count);
    if (users.length) return [rows(users.map((user) => [userLink(dataset, user)])), more];
    if (q) return [empty("No id starts like that", "Capitals count. Look it up to see what a newcomer gets.")];
    return [empty("No users yet", "A user begins with their first rating or event.")];
  });
  box.addEventListener("input", () => {
    remember({ users: null });
    matches.reload();
  });
  return card("Find a user", "Type the start of an id. A new id shows what a newcomer gets.", form, matches);
}

/** Any id gets answers, so a mistyped one would pass for a user who has done nothing. */
export const newcomerNotice = (dataset, user) =>
  dataset.follow(async () => {
    const { users } = await dataset.get("/users", { q: user, limit: SUGGESTIONS });
    if (users.includes(user)) return null;
    const suggestions = users.map((each, place) => [place > 0 && " or ", userLink(dataset, each)]);
    return html("p.notice.warn", `Nothing is stored for “${user}”, so this is what a newcomer gets.`,
      users.length > 0 && [" Did you mean ", suggestions, "?"]);
  });
