// Suspected fake raters, and the users kept out of fits. A campaign goes, and comes back, as one.

import { may } from "../access.js";
import { html } from "../dom.js";
import { counted, fixed } from "../format.js";
import { actionButton, confirmFirst } from "../parts/actions.js";
import { badge, card, empty, rows } from "../parts/blocks.js";
import { itemLink, userLink } from "../parts/links.js";
import { paged } from "../parts/paged.js";

const FIRST_PAGE = 5;
const NOISE_UP_TO = 2;
const CAMPAIGN_FROM = 10;

export function suspectsCard(dataset) {
  const suspects = paged(dataset, "suspects", FIRST_PAGE, async (count) => {
    const groups = dataset.state.model ? campaigns(await loadSuspects(dataset, count)) : [];
    if (!groups.length) return [empty("No suspects", "Every fit looks for them.")];
    return [rows(groups.slice(0, count).map((group) => suspectRow(dataset, group))), groups.length > count];
  });
  const excluded = paged(dataset, "excluded", FIRST_PAGE, async (count) => {
    const { groups } = await dataset.pages("/excluded-users");
    const shown = groups.slice(0, count).map((users) => [members(dataset, users), readmitButton(dataset, users)]);
    return [groups.length > 0 && [html("h3", "Excluded"), rows(shown)], groups.length > count];
  });
  return card("Suspected fake raters",
    "Someone always comes first, so read the score. Excluding a user keeps their ratings, but no model learns from them.",
    suspects, excluded);
}

/** All who score above noise, so that no campaign is cut short, and over `count` others. */
async function loadSuspects(dataset, count) {
  for (let wanted = 10 * count; ; wanted *= 4) {
    const { suspects, next_cursor: more } = await dataset.pages("/suspects", {}, wanted);
    if (!more || suspects.at(-count - 1).score <= NOISE_UP_TO / 2) return suspects;
  }
}

/**
 * Groups each leading suspect with those who aim at the same item. A score is about the campaign's strength
 * times the chance of being in it, so half the leader's score means more likely than not.
 */
function campaigns(suspects) {
  const groups = [];
  const aimed = [];
  for (const suspect of suspects) {
    const joined = aimed.find(([{ score, items: [target] }]) =>
      suspect.score >= score / 2 &&
      suspect.items.some(({ item, direction }) => item === target.item && direction === target.direction));
    if (joined) joined.push(suspect);
    else groups.push([suspect]);
    if (!joined && suspect.score > NOISE_UP_TO && suspect.items.length) aimed.push(groups.at(-1));
  }
  return groups;
}

function suspectRow(dataset, group) {
  const [{ score, reasons, items }] = group;
  const users = group.map(({ user }) => user);
  async function exclude() {
    await confirmFirst(`Exclude ${whom(users)}?`, "The next fits leave them out. Their ratings stay, and you can readmit them.", "Exclude");
    await dataset.change("POST", "/excluded-users", { json: { users, excluded: true } });
    return `The next fits leave out ${whom(users)}.`;
  }
  return [
    [
      members(dataset, users, verdict(score)),
      items.map((entry) => html("p.hint", entry.direction === "push" ? "Pushes " : "Sinks ", itemLink(dataset, entry))),
      reasons.map((reason, place) => html("p.hint", !place && users.length > 1 && `The first, ${users[0]}: `, reason)),
    ],
    groupButton("Exclude", users, exclude),
  ];
}

export const readmitButton = (dataset, users) =>
  groupButton("Readmit", users, async () => {
    await dataset.change("POST", "/excluded-users", { json: { users, excluded: false } });
    return `The next fits count ${whom(users)} again.`;
  });

const whom = (users) => (users.length > 1 ? counted(users.length, "user") : users[0]);

const groupButton = (verb, users, work) =>
  may("admin") && actionButton(users.length > 1 ? `${verb} all` : verb, work, { "aria-label": `${verb} ${whom(users)}` });

const members = (dataset, users, remark) =>
  users.length > 1
    ? html("details", html("summary", whom(users), remark), html("div.inline", users.map((user) => userLink(dataset, user))))
    : [userLink(dataset, users[0]), remark];

function verdict(score) {
  if (score > CAMPAIGN_FROM) return badge(`${fixed(score)} · likely a campaign`, "bad");
  if (score > NOISE_UP_TO) return badge(`${fixed(score)} · worth a look`, "warn");
  return badge(`${fixed(score)} · probably noise`);
}
