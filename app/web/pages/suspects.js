// Suspected fake raters, and the users kept out of fits.

import { html } from "../dom.js";
import { fixed } from "../format.js";
import { actionButton } from "../parts/actions.js";
import { badge, card, empty, rows } from "../parts/blocks.js";
import { itemLink, userLink } from "../parts/links.js";
import { live } from "../parts/live.js";

const SUSPECTS_SHOWN = 5;
const EXCLUDED_SHOWN = 1000;
const NOISE_UP_TO = 2;
const CAMPAIGN_FROM = 10;

export function suspectsCard(dataset) {
  function toggle(label, method, user, outcome) {
    async function work() {
      await dataset.change(method, "/excluded-users", undefined, { user });
      lists.reload();
      return `${user} ${outcome}.`;
    }
    return actionButton(label, work, { "aria-label": `${label} ${user}` });
  }

  const lists = live(async () => {
    const [{ suspects }, { users: excluded }] = await Promise.all([
      dataset.state.model ? dataset.get("/suspects", { limit: SUSPECTS_SHOWN }) : { suspects: [] },
      dataset.get("/excluded-users", { limit: EXCLUDED_SHOWN }),
    ]);
    const suspectRows = suspects.map((suspect) =>
      [evidence(dataset, suspect), toggle("Exclude", "PUT", suspect.user, "is left out of the next fits")]);
    const excludedRows = excluded.map((user) =>
      [userLink(dataset, user), toggle("Readmit", "DELETE", user, "counts again from the next fit")]);
    return [
      suspects.length ? rows(suspectRows) : empty("No suspects", "Every fit looks for them."),
      excluded.length > 0 && [html("h3", "Excluded"), rows(excludedRows)],
    ];
  });
  dataset.watch((state) => state.model_version, lists.reload);
  return card("Suspected fake raters",
    "Someone always comes first, so read the score. Excluding a user keeps their ratings, but no model learns from them.",
    lists);
}

const evidence = (dataset, { user, score, reasons, items }) => [
  userLink(dataset, user),
  verdict(score),
  reasons.map((reason) => html("p.hint", reason)),
  items.map((entry) => html("p.hint", entry.direction === "push" ? "Pushes " : "Sinks ", itemLink(dataset, entry))),
];

function verdict(score) {
  if (score > CAMPAIGN_FROM) return badge(`${fixed(score)} · likely a campaign`, "bad");
  if (score > NOISE_UP_TO) return badge(`${fixed(score)} · worth a look`, "warn");
  return badge(`${fixed(score)} · probably noise`);
}
