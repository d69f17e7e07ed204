// How a file was read, so that a person can check it.

import { html } from "../dom.js";
import { counted, number } from "../format.js";
import { facts } from "../parts/blocks.js";

const ERRORS_UNFOLDED = 5;
const NOUNS = { ratings: "rating", events: "event", items: "item" };
const LAYOUTS = { long: "a row for each entry", wide: "a row for each user, a column for each item" };

/** A file with a column of types holds events, whatever it was sent as. */
export const nounOf = (outcome, holds) => NOUNS[outcome.types.length ? "events" : holds];

/** What a dry run says would be lost, or "" if nothing. */
export const losses = ({ replaced, hidden, matched }) =>
  [
    replaced && `The file replaces ${counted(replaced, "stored rating")}.`,
    matched && `The file overwrites the fields that it gives for ${counted(matched, "item")}.`,
    hidden && `It hides ${counted(hidden, "item")} that it does not list.`,
  ].filter(Boolean).join(" ");

export function importReport(outcome, holds) {
  const { status, accepted, rejected, skipped, expired, superseded, replaced, matched, hidden, guests, types, read_as, values } = outcome;
  const amount = counted(accepted, nounOf(outcome, holds));
  const parts = {
    "Read as": fileFacts(read_as),
    Columns: columnFacts(read_as),
    Unread: outcome.unread,
    Values: values ? [`${number(values.min)} to ${number(values.max)}`, `average ${number(values.mean)}`] : [],
    Types: [...types.map(({ type, role, rows }) => `${number(rows)} ${type ?? role}`), guests && `${number(guests)} by guests`],
    Matched: [holds === "items" && `${counted(matched, "id")} that the dataset had`],
    Replaced: [replaced && counted(replaced, "stored rating")],
    Hidden: [hidden && `${counted(hidden, "item")} that the file does not list`],
    "Left out": [
      expired && `${number(expired)} too old to keep`,
      skipped && `${number(skipped)} not rated`,
      superseded && `${number(superseded)} outdated by a later one`,
      rejected && counted(rejected, "bad row"),
    ],
  };
  return html("div.report",
    html("strong", status === "dry_run" ? `Ready to import ${amount}. Nothing is stored yet.` : `Imported ${amount}.`),
    facts(Object.entries(parts).map(([label, texts]) => [label, texts.filter(Boolean).join(" · ")])),
    badRows(outcome));
}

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

function columnFacts(reading) {
  const columns = reading.columns
    ? Object.entries(reading.columns).map(([role, names]) => [role, names.join(" + ")])
    : ["user", "item", "rating", "timestamp", "time", "type", "session", "id", "price"].map((role) => [role, reading[`${role}_column`]]);
  return columns.map(([role, column]) => column && `${role} from “${column}”`);
}
