// The list that the service would serve for what a form holds. Nothing previewed is logged.

import { html } from "../dom.js";
import { asText, percent, significant } from "../format.js";
import { basisNote } from "../parts/basis.js";
import { badge, empty, rows } from "../parts/blocks.js";
import { itemLink, toldApart } from "../parts/links.js";
import { reasonNote } from "../parts/reasons.js";
import { toastBeside } from "../parts/toast.js";
import { requestBlock } from "./list-request.js";

const TYPING_PAUSE_MS = 500;
const MISSING = { user: "Enter a user’s id", item: "Choose an item" };

/**
 * `readForm()` gives the `options` of the request, any `draft` and `variant` of its scenario, a `note(answer)` on the
 * request, and `blame`, which catches a refusal. Returns a live region.
 */
export function listPreview(dataset, readSubject, readForm) {
  let pointsAtFault = false;
  let blamed, timer;

  const region = dataset.follow(async () => {
    const pointing = pointsAtFault;
    pointsAtFault = false;
    try {
      const content = await preview(dataset, readSubject(), readForm());
      // A clash of two options may be mended at the one that was not marked.
      if (blamed) blamed.ariaInvalid = null;
      return content;
    } catch (error) {
      if (!error.control) throw error;
      blamed = error.control;
      if (pointing && error.control.isConnected) toastBeside(error.control, error.message);
      return html("p.notice.bad", { role: "alert" }, error.message);
    }
  });

  function reloadSoon() {
    clearTimeout(timer);
    timer = setTimeout(() => region.isConnected && region.reload(), TYPING_PAUSE_MS);
  }

  /** A half-typed rule is not pointed at as a mistake until its box is left. */
  function pointAtFaultsIn(form) {
    form.addEventListener("change", () => {
      clearTimeout(timer);
      pointsAtFault = true;
      region.reload();
    });
  }
  return Object.assign(region, { reloadSoon, pointAtFaultsIn });
}

async function preview(dataset, subject, { options, draft, variant, note, blame }) {
  const { list, user, item, cart } = subject;
  if (list.needs && !subject[list.needs]) return empty(MISSING[list.needs]);

  const explains = list.takes.includes("explain");
  const row = { ...options, list: list.row, item, ...(explains && { explain: true }) };
  const answer = await dataset.post("/preview", { row, user, ratings: cart, draft, variant }).catch(blame);
  const entries = toldApart(answer.items).map((entry) => [
    [itemLink(dataset, entry), marks(entry), reasonNote(dataset, entry), metadata(entry)],
    html("span.hint", significant(entry.score)),
  ]);
  return [
    requestBlock(dataset, subject, options),
    note && html("p.request-note", note(answer)),
    (explains || !dataset.state.model) && basisNote(dataset, answer),
    entries.length ? rows(entries) : empty("The list is empty", "No item that it could hold passes the rules."),
    entries.length > 0 && html("p.hint", list.score ?? "The figure beside an item is its score."),
  ];
}

const marks = ({ boost, rotation }) => [
  boost > 1 && badge(`Boosted × ${significant(boost)}`, "good"),
  boost < 1 && badge(`Lowered × ${significant(boost)}`, "warn"),
  rotation < 1 && badge(`Ignored before: −${percent(1 - rotation, 0)}`),
];

const metadata = ({ metadata }) =>
  metadata && html("p.hint", Object.entries(metadata).map(([name, value]) => `${name}: ${asText(value)}`).join(" · "));
