// How a file was read, so that a person can check it.

import { html } from "../dom.js";
import { counted, number } from "../format.js";
import { facts } from "../parts/blocks.js";

const ERRORS_UNFOLDED = 5;
const KINDS = { rating: "Ratings", event: "Events", item: "A catalogue of items" };
const LAYOUTS = { long: "a row for each entry", wide: "a row for each user, a column for each item" };

/** A file of events has types, whatever it was sent as. */
function nounOf({ kind, types }) {
  if (kind === "items") return "item";
  return types.length ? "event" : "rating";
}

/** What an import stores. Rows that add up to one event, or repeat a stored one, make no event of their own. */
export function amountOf(outcome) {
  const { accepted, added, status } = outcome;
  const noun = nounOf(outcome);
  if (noun !== "event" || added === null || added === accepted || status === "merging") return counted(accepted, noun);
  return `${counted(added, "new event")} from ${counted(accepted, "row")}`;
}

/** What a dry run says would be lost, or "" if nothing. */
export const losses = ({ replaced, hidden, matched, deleted }) =>
  [
    replaced && `The file replaces ${counted(replaced, "stored rating")}.`,
    deleted && `It deletes ${counted(deleted, "stored event")} that it does not list.`,
    matched && `The file overwrites the fields that it gives for ${counted(matched, "item")}.`,
    hidden && `It hides ${counted(hidden, "item")} that it does not list.`,
  ].filter(Boolean).join(" ");

/** `readElsewhere` are the columns that another import of the file takes. */
export function importReport(outcome, readElsewhere = []) {
  const { status, accepted, added, rejected, skipped, expired, superseded, replaced, deleted, matched, hidden } = outcome;
  const { guests, types, read_as, values } = outcome;
  const noun = nounOf(outcome);
  const known = added === null ? 0 : accepted - added;
  const parts = {
    "Kind of file": [KINDS[noun], isOfOrders(outcome) && "lines of orders"],
    "Read as": fileFacts(read_as),
    Columns: columnFacts(read_as, noun),
    Unread: outcome.unread.filter((column) => !readElsewhere.includes(column)),
    [noun === "event" ? "Quantities" : "Values"]:
      values ? [`${number(values.min)} to ${number(values.max)}`, `average ${number(values.mean)}`] : [],
    Types: [...types.map(({ type, role, rows }) => `${number(rows)} ${type ?? role}`), guests && `${number(guests)} by guests`],
    Matched: [noun === "item" && `${counted(matched, "id")} that the dataset had`],
    Replaced: [replaced && counted(replaced, "stored rating")],
    "Not new": [
      noun === "rating" && known > replaced && `${counted(known - replaced, "rating")} that the dataset had`,
      noun === "event" && known && `${counted(known, "row")} that repeat a stored event, or add up with another row`,
    ],
    Deleted: [deleted && `${counted(deleted, "stored event")} that the file does not list`],
    Hidden: [hidden && `${counted(hidden, "item")} that the file does not list`],
    "Left out": [
      expired && `${number(expired)} too old to keep`,
      skipped && `${number(skipped)} blank or not meeting the condition`,
      superseded && (noun === "item" ? `${counted(superseded, "more row")} of the same items` : `${number(superseded)} outdated by a later one`),
      rejected && counted(rejected, "bad row"),
    ],
  };
  const amount = amountOf(outcome);
  return html("div.report",
    html("strong", status === "dry_run" ? `Ready to import ${amount}. Nothing is stored yet.` : `Imported ${amount}.`),
    facts(Object.entries(parts).map(([label, texts]) => [label, texts.filter(Boolean).join(" · ")])),
    badRows(outcome));
}

const isOfOrders = ({ read_as, types }) =>
  Boolean(read_as.session_column) && types.every(({ role }) => role === "purchase" || role === "return");

function badRows({ errors, rejected }) {
  if (!errors.length) return null;
  const lines = errors.map(({ line, reason }) => html("li", `Line ${line}: ${reason}`));
  const others = lines.slice(ERRORS_UNFOLDED);
  return html("section.notice.warn",
    html("ul", lines.slice(0, ERRORS_UNFOLDED)),
    others.length > 0 && html("details",
      html("summary", rejected > errors.length ? `The next ${others.length}, of ${number(rejected)} in all` : `${others.length} more`),
      html("ul", others)));
}

const fileFacts = ({ format, encoding, delimiter, sheet, header, layout }) => [
  format.toUpperCase(),
  encoding,
  delimiter && `split at ${JSON.stringify(delimiter)}`,
  sheet && `sheet “${sheet}”`,
  !header && "no header",
  LAYOUTS[layout],
];

function columnFacts(reading, noun) {
  const roleName = (role) => (role === "rating" && noun === "event" ? "quantity" : role);
  const columns = reading.columns
    ? Object.entries(reading.columns).map(([role, names]) => [role, names.join(" + ")])
    : ["user", "item", "rating", "timestamp", "time", "type", "session", "id", "price"].map((role) => [roleName(role), reading[`${role}_column`]]);
  return columns.map(([role, column]) => column && `${role} from “${column}”`);
}
