// What is wrong with a dataset, with the controls that mend it.

import { may } from "../access.js";
import { path } from "../api.js";
import { paced } from "../dataset.js";
import { html } from "../dom.js";
import { ago, dateAndTime } from "../format.js";
import { actionButton, confirmFirst } from "../parts/actions.js";
import { badge, card } from "../parts/blocks.js";
import { withCode } from "../parts/code.js";
import { pin, refit } from "./models.js";

const RECHECK_MS = 30_000;
const MOMENT = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ/g;
const UNDO = "If a file brought this about, undo it under “Imports” below.";

/** By code. `remedies` names the controls of REMEDIES that are offered. */
const FINDINGS = {
  no_recent_events: {
    title: "No new data is arriving",
    advice: "Check that your site still sends, and look for a failed file under “Imports” below. Then import what was missed. " +
      "If this data is meant to stand still, nothing is wrong.",
    remedies: ["importFile"],
  },
  unknown_items: {
    title: "People take items that are not in the catalogue",
    advice: `Import a catalogue that has the real ones, and hide those that are no products. ${UNDO}`,
    remedies: ["importFile", "hideItem"],
  },
  dominant_item: {
    title: "One item has much of the traffic",
    advice: `A true hit needs no remedy. If it is a tracker’s default value, hide it. ${UNDO}`,
    remedies: ["hideItem", "showItem"],
  },
  dominant_user: {
    title: "One user has much of the traffic",
    advice: `If it is a bot, or an id that many visitors share, keep it out of the model. ${UNDO}`,
    remedies: ["excludeUser", "showUser"],
  },
  duplicate_events: {
    title: "Events arrive twice",
    advice: `Have your site send each event once. To mend the period, import its true events with “Replace from” and “Replace up to” set. ${UNDO}`,
    remedies: ["importFile"],
  },
  quality_fell: {
    title: "The model has become much worse",
    advice: `Serve the earlier model until the cause is mended, and then release it under “Models”. ${UNDO}`,
    remedies: ["rollBack"],
  },
  fit_failed: { title: "The last fit failed", advice: "Mend the cause, and fit again.", remedies: ["fitAgain"] },
  no_worker: {
    title: "No worker is running",
    advice: "On the server, start `rankwise worker` on the same database, or read its log to see why it ends.",
    remedies: [],
  },
};

/** Each gives a control, or nothing if the finding or the key does not allow it. `mend` makes a button that writes. */
const REMEDIES = {
  importFile: ({ link }) => may("write") && link("Import a file", { tab: "data" }),
  showItem: ({ link, item }) => link("See the item", { tab: "lookup", item }),
  showUser: ({ link, user }) => user && link("See the user", { tab: "lookup", user }),
  hideItem: ({ dataset, mend, item }) => may("write") && mend(`Hide “${item}”`, async () => {
    await confirmFirst(`Hide “${item}”?`, "No list will show it. Its rows stay, and you can show it again under “Look up”.", "Hide");
    await dataset.change("PUT", path`/items/${item}`, { json: { hidden: true } });
    return `“${item}” is hidden.`;
  }),
  excludeUser: ({ dataset, mend, user }) => user && may("admin") && mend(`Exclude “${user}”`, async () => {
    await confirmFirst(`Exclude “${user}”?`, "No model will learn from them. You can readmit them under “Look up”.", "Exclude");
    await dataset.change("POST", "/excluded-users", { json: { users: [user], excluded: true } });
    return `“${user}” is excluded.`;
  }),
  rollBack: ({ dataset, mend, model_version: version }) => may("admin") && mend(`Roll back to model ${version}`, () => pin(dataset, version)),
  fitAgain: ({ dataset, mend }) => may("write") && mend("Fit again", () => refit(dataset)),
};

export function healthCard(dataset) {
  const changes = paced();
  // Data that stops and a worker that dies change nothing in the state, so the clock counts too.
  const select = (state) => [changes(state), state.model_version, state.last_fit?.finished_at, Math.floor(Date.now() / RECHECK_MS)];
  const report = dataset.follow(async () => {
    const { findings, newest_event_at: newest } = await dataset.get("/health");
    if (findings.length) return html("div.stack", findings.map((finding) => findingNotice(finding, controls)));
    return html("p.inline", badge("All is well", "good"), html("span.hint", newest && `The newest data came ${ago(newest)}.`));
  }, select);

  const controls = {
    dataset,
    link: (text, route) => html("a.button", { href: dataset.href(route) }, text),
    mend: (text, work) => actionButton(text, () => work().finally(report.reload)),
  };
  return card("Health", null, report);
}

function findingNotice(finding, controls) {
  const { title, advice, remedies } = FINDINGS[finding.code];
  // The page has no control that deletes a guest's events, so the service's own remedy stands.
  const isOfGuest = finding.code === "dominant_user" && !finding.user;
  const text = (isOfGuest ? finding.detail : finding.summary)
    .replace(MOMENT, dateAndTime)
    .replace("`catalogue_only`", "The setting “Items with no description”");
  return html("section.finding.warn",
    html("h3", title),
    html("p.hint", withCode(text)),
    !isOfGuest && html("p", withCode(advice)),
    html("div.inline", remedies.map((name) => REMEDIES[name]({ ...controls, ...finding }))));
}
