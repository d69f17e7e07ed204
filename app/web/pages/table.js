// A small dataset in full, with its gaps filled in, and what a group of its users should choose.

import { html } from "../dom.js";
import { fixed, number } from "../format.js";
import { badge, card, empty, rows, segments, table } from "../parts/blocks.js";
import { itemLink, userLink } from "../parts/links.js";
import { live } from "../parts/live.js";

const MOST_USERS = 50;
const MOST_ITEMS = 30;
const STRATEGIES = { average: "Best on average", least_misery: "Nobody unhappy" };

export const fitsOnPage = ({ feedback, ratings, users, items }) =>
  feedback === "ratings" && ratings > 0 && users <= MOST_USERS && items <= MOST_ITEMS;

export function tableTab(dataset) {
  const absent = new Set();
  const group = { users: null, strategy: "average" };

  function member(user) {
    function onchange() {
      if (!absent.delete(user)) absent.add(user);
      choice.reload();
    }
    const box = html("input", { type: "checkbox", checked: !absent.has(user), "aria-label": `${user} joins`, onchange });
    return html("span.beside", box, userLink(dataset, user));
  }

  const choice = live(async () => {
    if (!group.users) return html("p.hint", "Waiting for the table…");
    return groupChoice(dataset, group.users.filter((user) => !absent.has(user)), group.strategy);
  });
  const grid = live(async () => {
    const { users, cells } = await loadCells(dataset);
    group.users = users;
    choice.reload();
    if (!users.length) return empty("No ratings are left");
    return table("Ratings", ["User", ...cells[0].map((entry) => itemLink(dataset, entry))],
      users.map((user, row) => [member(user), ...cells[row].map(cell)]));
  });
  dataset.watch((state) => [state.model_version, state.ratings], grid.reload);

  const strategies = segments("Strategy", STRATEGIES, (strategy) => {
    group.strategy = strategy;
    choice.reload();
  });
  const legend = ["Nobody gave the ratings marked ", html("span.imputed", "like this"), ": the model filled them in."];
  return html("div.columns",
    card("The table", legend, grid),
    card("The group’s choice", "For the users ticked in the table.", strategies, choice));
}

async function loadCells(dataset) {
  const [{ users }, catalogue] = await Promise.all([
    dataset.get("/users", { limit: MOST_USERS }),
    dataset.get("/items", { limit: MOST_ITEMS, include_hidden: true }),
  ]);
  const items = catalogue.items.map(({ item }) => item);
  const pairs = users.flatMap((user) => items.map((item) => ({ user, item })));
  const { predictions } = await dataset.post("/predictions", { pairs });
  return { users, cells: users.map((_, row) => predictions.slice(row * items.length, (row + 1) * items.length)) };
}

const cell = ({ observed, rating }) =>
  observed == null ? html("span.imputed", html("span.unseen", "predicted "), fixed(rating)) : number(observed);

async function groupChoice(dataset, users, strategy) {
  if (!users.length) return empty("Nobody is in the group", "Tick at least one user.");
  const { items } = await dataset.post("/recommendations", { users, strategy });
  return [
    rows(items.map((entry, place) => [
      [itemLink(dataset, entry), place === 0 && badge("Best choice", "good")],
      html("strong", fixed(entry.predicted_rating)),
    ])),
    html("p.hint", strategy === "average" ? "The members’ average rating." : "The lowest rating of any member."),
  ];
}
