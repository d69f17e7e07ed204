// Suspected fake raters, and the users kept out of fits. A campaign goes as one, less any member who is unticked.

import { may } from "../access.js";
import { html } from "../dom.js";
import { counted, fixed } from "../format.js";
import { actionButton, confirmFirst } from "../parts/actions.js";
import { badge, card, empty, rows } from "../parts/blocks.js";
import { itemLink, toldApart, userLink } from "../parts/links.js";
import { paged } from "../parts/paged.js";

const FIRST_PAGE = 5;
const NOISE_UP_TO = 2;
const CAMPAIGN_FROM = 10;

export function suspectsCard(dataset) {
  const unticked = new Set();
  const suspects = paged(dataset, "suspects", FIRST_PAGE, async (count) => {
    const groups = dataset.state.model ? campaigns(await loadSuspects(dataset, count)) : [];
    if (!groups.length) return [empty("No suspects", "Every fit looks for them.")];
    const row = (group) => (group.length > 1 ? campaignRow(dataset, group, unticked, suspects.reload) : suspectRow(dataset, group[0]));
    const allClear = groups[0][0].score <= NOISE_UP_TO && html("p.notice.good", "Nobody stands out. Honest users get scores like these.");
    return [[allClear, rows(groups.slice(0, count).map(row))], groups.length > count];
  });
  const excluded = paged(dataset, "excluded", FIRST_PAGE, async (count) => {
    const { groups } = await dataset.pages("/excluded-users");
    const shown = groups.slice(0, count).map((users) => [excludedMembers(dataset, users), readmitButton(dataset, users)]);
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

function suspectRow(dataset, suspect) {
  const evidence = [targets(dataset, suspect), reasons(suspect)];
  const shown = suspect.score > NOISE_UP_TO
    ? evidence
    : html("details.hint", { "aria-label": `Evidence on ${suspect.user}` }, html("summary", "Evidence"), evidence);
  return [[userLink(dataset, suspect.user), verdict(suspect.score), shown], excludeButton(dataset, [suspect.user])];
}

/** `unticked` holds the users to leave out, and `onTick` follows each change of it. */
function campaignRow(dataset, group, unticked, onTick) {
  const [leader] = group;
  const ticked = () => group.map(({ user }) => user).filter((user) => !unticked.has(user));

  function member(suspect) {
    const { user, score } = suspect;
    function onchange() {
      if (!unticked.delete(user)) unticked.add(user);
      onTick();
    }
    const box = html("input", { type: "checkbox", checked: !unticked.has(user), "aria-label": `${user} is in the campaign`, onchange });
    const name = html("span.beside", may("admin") && box, userLink(dataset, user), html("span.hint", `score ${fixed(score)}`));
    return [[name, reasons(suspect)]];
  }

  const members = html("details", { "aria-label": `The campaign of ${leader.user}` },
    html("summary", "Members and evidence"),
    may("admin") && html("p.hint", "Untick anyone who should stay."),
    rows(group.map(member)));
  return [
    [html("strong", counted(group.length, "user")), verdict(leader.score), targets(dataset, leader)],
    // The ticks are read again when it is pressed, since the row may not have been redrawn yet.
    ticked().length > 0 && groupButton("Exclude", ticked(), () => exclude(dataset, ticked())),
    members,
  ];
}

const targets = (dataset, { items }) =>
  toldApart(items).map((entry) => html("p.hint", entry.direction === "push" ? "Pushes " : "Sinks ", itemLink(dataset, entry)));

const reasons = (suspect) => suspect.reasons.map((reason) => html("p.hint", reason));

async function exclude(dataset, users) {
  if (!users.length) throw new Error("Tick at least one member.");
  await confirmFirst(`Exclude ${whom(users)}?`, "The next fits leave them out. Their ratings stay, and you can readmit them.", "Exclude");
  await dataset.change("POST", "/excluded-users", { json: { users, excluded: true } });
  return `The next fits leave out ${whom(users)}.`;
}

const excludeButton = (dataset, users) => groupButton("Exclude", users, () => exclude(dataset, users));

export const readmitButton = (dataset, users) =>
  groupButton("Readmit", users, async () => {
    await dataset.change("POST", "/excluded-users", { json: { users, excluded: false } });
    return `The next fits count ${whom(users)} again.`;
  });

const whom = (users) => (users.length > 1 ? counted(users.length, "user") : users[0]);

const groupButton = (verb, users, work) =>
  may("admin") && actionButton(users.length > 1 ? `${verb} ${whom(users)}` : verb, work, { class: "top", "aria-label": `${verb} ${whom(users)}` });

function excludedMembers(dataset, users) {
  if (users.length === 1) return userLink(dataset, users[0]);
  return html("details", { "aria-label": `Excluded with ${users[0]}` },
    html("summary", whom(users)),
    rows(users.map((user) => [userLink(dataset, user), readmitButton(dataset, [user])])));
}

function verdict(score) {
  if (score > CAMPAIGN_FROM) return badge(`${fixed(score)} · likely a campaign`, "bad");
  if (score > NOISE_UP_TO) return badge(`${fixed(score)} · worth a look`, "warn");
  return badge(`${fixed(score)} · probably noise`);
}
