// How a file was read, so that a person can check it.

import { html } from "../dom.js";
import { counted, number } from "../format.js";

const ERRORS_SHOWN = 5;
const NOUNS = { ratings: "rating", events: "event", items: "item" };
const LAYOUTS = { long: "a row for each rating", wide: "a row for each user, a column for each item" };

export function importReport(outcome, kind) {
  const { status, accepted, rejected, skipped, superseded, errors, read_as, values } = outcome;
  const amount = counted(accepted, NOUNS[kind]);
  const facts = {
    "Read as": fileFacts(read_as),
    Columns: columnFacts(read_as),
    Values: values ? [`${number(values.min)} to ${number(values.max)}`, `average ${number(values.mean)}`] : [],
    "Left out": [
      skipped && `${number(skipped)} not rated`,
      superseded && `${number(superseded)} replaced by a later one`,
      rejected && counted(rejected, "bad row"),
    ],
  };
  return html("div.report",
    html("strong", status === "dry_run" ? `Ready to import ${amount}. Nothing is stored yet.` : `Imported ${amount}.`),
    html("dl.facts", Object.entries(facts).map(([label, parts]) =>
      parts.some(Boolean) && [html("dt", label), html("dd", parts.filter(Boolean).join(" · "))])),
    errors.length > 0 && html("ul.notice.warn",
      errors.slice(0, ERRORS_SHOWN).map(({ line, reason }) => html("li", `Line ${line}: ${reason}`))));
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
    : ["user", "item", "rating", "timestamp"].map((role) => [role, reading[`${role}_column`]]);
  return columns.map(([role, column]) => column && `${role} from “${column}”`);
}
