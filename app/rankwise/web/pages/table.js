// A small dataset in full, to type ratings into, and what a group of its users should choose.

import { may } from "../access.js";
import { html } from "../dom.js";
import { fixed, number } from "../format.js";
import { action, actionButton } from "../parts/actions.js";
import { isModelled } from "../parts/basis.js";
import { badge, card, empty, idForm, rows, segments, table } from "../parts/blocks.js";
import { itemLink, itemName, toldApart, userLink } from "../parts/links.js";
import { ratingInput, readRating, removeRating } from "../parts/rating.js";
import { rememberedList, rememberList } from "../route.js";
import { MOST_USERS, tableRows } from "./table-rows.js";

const MOST_ITEMS = 30;
const STRATEGIES = { average: "Best on average", least_misery: "Nobody unhappy" };

export const fitsOnPage = ({ feedback, users, items }) =>
  feedback === "ratings" && users <= MOST_USERS && items <= MOST_ITEMS;

export function tableTab(dataset) {
  const absent = new Set(rememberedList("absent"));
  const userRows = tableRows(dataset);

  function reload() {
    grid.reload();
    choice.reload();
  }

  function member(user, cells) {
    function onchange() {
      if (!absent.delete(user)) absent.add(user);
      rememberList("absent", [...absent]);
      choice.reload();
    }
    const box = html("input", { type: "checkbox", checked: !absent.has(user), "aria-label": `${user} joins`, onchange });
    function remove() {
      userRows.remove(user);
      reload();
    }
    const isRemovable = userRows.wasAdded(user) && cells.every((entry) => entry.observed == null);
    return html("span.beside", box, userLink(dataset, user),
      isRemovable && actionButton("×", remove, { class: "quiet", "aria-label": `Remove the row of ${user}` }));
  }

  async function addUser(user) {
    const users = await userRows.load();
    if (users.includes(user)) return `${user} is in the table already.`;
    if (users.length >= MOST_USERS) throw new Error(`The table holds up to ${MOST_USERS} users.`);
    userRows.add(user);
    reload();
  }

  async function addItem(item) {
    if (dataset.state.items >= MOST_ITEMS) throw new Error(`The table holds up to ${MOST_ITEMS} items.`);
    await dataset.change("POST", "/items", { json: { item } });
  }

  const strategy = segments("strategy", "Strategy", STRATEGIES, () => choice.reload());
  const choice = dataset.follow(async () =>
    groupChoice(dataset, (await userRows.load()).filter((user) => !absent.has(user)), strategy.value));

  const grid = dataset.follow(async () => {
    const [users, catalogue] = await Promise.all([userRows.load(), dataset.get("/items", { limit: MOST_ITEMS, include_hidden: true })]);
    const items = toldApart(catalogue.items);
    if (!users.length && !items.length) return empty("The table is empty", may("write") && "Add some users and items, and type their ratings.");
    const pairs = users.flatMap((user) => items.map(({ item }) => ({ user, item })));
    const { predictions = [] } = pairs.length ? await dataset.post("/predictions", { pairs }) : {};
    const cell = may("write") ? (entry) => typedCell(dataset, entry) : plainCell;
    function row(user, place) {
      const cells = items.map(({ title }, column) => ({ ...predictions[place * items.length + column], title }));
      return [member(user, cells), ...cells.map(cell)];
    }
    return [
      table("Ratings", ["User", ...items.map((entry) => columnHeading(dataset, entry))], users.map(row)),
      dataset.state.scale && html("p.hint", `Ratings go from ${dataset.state.scale.join(" to ")}.`),
      predictions.some(isImputed) &&
        html("p.hint", "Nobody gave the ratings marked ", html("span.imputed", "like this"), ": the model filled them in."),
      !fitsOnPage(dataset.state) && html("p.hint", "The dataset has outgrown the table, so this is only its first part."),
    ];
  });

  return html("div.columns",
    card("The table", may("write") && "Type a rating in any cell. Empty a cell to remove its rating. Open an item to rename or remove it.", grid,
      may("write") && html("div.inline", idForm("New user", "Add user", addUser), idForm("New item", "Add item", addItem))),
    card("The group’s choice", "For the users ticked in the table.", strategy, choice));
}

const columnHeading = (dataset, entry) => [itemLink(dataset, entry), entry.hidden && html("div", badge("Hidden", "warn"))];

const isImputed = (entry) => entry.observed == null && isModelled(entry);

const plainCell = (entry) =>
  isImputed(entry) ? html("span.imputed", html("span.unseen", "predicted "), fixed(entry.rating)) : number(entry.observed);

function typedCell(dataset, entry) {
  const { user, item } = entry;

  async function save() {
    input.readOnly = true;
    try {
      const typed = input.value.trim();
      let message;
      if (typed) await dataset.change("POST", "/ratings", { json: { user, item, rating: readRating(dataset, typed) } });
      else if (input.defaultValue) message = await removeRating(dataset, user, entry, input.defaultValue);
      input.defaultValue = input.value;
      return message;
    } catch (error) {
      input.value = input.defaultValue;
      if (input === document.activeElement) input.select();
      throw error;
    } finally {
      input.readOnly = false;
    }
  }

  const input = ratingInput(dataset, {
    class: isImputed(entry) ? "cell imputed" : "cell", value: entry.observed, onchange: action(save),
    placeholder: isImputed(entry) && fixed(entry.rating), "aria-label": `${user} rates ${itemName(entry)}`,
  });
  return input;
}

async function groupChoice(dataset, users, strategy) {
  if (!dataset.state.model) return empty("No model yet", "The choice comes with the first one, soon after the first ratings.");
  if (!users.length) return empty("Nobody is in the group", "Tick at least one user.");
  const { items } = await dataset.post("/recommendations", { users, strategy, limit: MOST_ITEMS });
  return [
    rows(toldApart(items).map((entry, place) => [
      [itemLink(dataset, entry), place === 0 && badge("Best choice", "good")],
      html("strong", fixed(entry.predicted_rating)),
    ])),
    html("p.hint", strategy === "average" ? "The members’ average rating." : "The lowest rating of any member."),
  ];
}
