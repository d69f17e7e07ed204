// The controls that say how to read a file. Most files need none, so each is hidden until it matters.

import { fill, html } from "../dom.js";
import { field, select } from "../parts/blocks.js";

const ROWS = ["ratings", "events"];
const YES = { "": "No", true: "Yes" };
const automatic = (choices) => ({ "": "Automatic", ...choices });
const column = (label, kinds) => ({ label, kinds, hint: "A name or a position. 0 is none." });

export const KIND = {
  label: "The file holds",
  choices: { auto: "Automatic", ratings: "Ratings", events: "Events, such as orders or views", items: "A catalogue of items" },
};

/** By their names in the API. `kinds` are the kinds of file that take an option, by default all. */
export const OPTIONS = {
  user_column: column("User column", ROWS),
  item_column: { label: "Item column", hint: "A name or a position." },
  rating_column: column("Rating or quantity column", ROWS),
  timestamp_column: column("Date column", ROWS),
  time_column: column("Time of day column", ROWS),
  type_column: column("Event type column", ROWS),
  session_column: column("Order or visit column", ROWS),
  id_column: column("Event id column", ROWS),
  price_column: { label: "Unit price column", kinds: ROWS, blank: "none", hint: "To count revenue." },
  title_column: column("Title column", ["items"]),
  tags_column: column("Tags column", ["items"]),
  user: { label: "All rows are by", kinds: ROWS, blank: "several users", hint: "A user’s id, for one person’s export." },
  where: { label: "Keep rows where", blank: "all rows", hint: "As in Country = 'France'." },
  missing_values: { label: "Codes for a blank", kinds: ROWS, blank: "none", hint: "As in 99, NA.", isList: true },
  header: { label: "First row names the columns", choices: automatic({ true: "Yes", false: "No" }) },
  layout: { label: "Layout", kinds: ROWS, choices: automatic({ long: "A row for each rating", wide: "A column for each item" }) },
  delimiter: { label: "Cells are split at", hint: "One character, or tab or space." },
  encoding: { label: "Encoding", hint: "As in utf-8 or cp1252." },
  sheet: { label: "Sheet", hint: "A name or a position." },
  date_order: { label: "Dates", choices: automatic({ dmy: "Day first", mdy: "Month first" }) },
  decimal: { label: "Decimal mark", kinds: ROWS, choices: automatic({ point: "Point", comma: "Comma" }) },
  literal_ids: { label: "Take ids as they are", choices: YES },
  strict: { label: "Refuse the file if a row is bad", choices: YES },
  overwrite: { label: "Undated ratings replace dated ones", kinds: ROWS, choices: YES },
  undated: { label: "Undated events", kinds: ROWS, choices: automatic({ replace: "Replace the totals", add: "Add to the totals" }) },
  replace_from: { label: "Replace from", kinds: ROWS, blank: "no period", hint: "As in 2026-05-01. Stored events of the period go if the file lacks them." },
  replace_to: { label: "Replace up to", kinds: ROWS, blank: "no period", hint: "The period ends just before this." },
  purge: { label: "Allow deleting most events", kinds: ROWS, choices: YES },
  hide_missing: { label: "Hide items that the file lacks", kinds: ["items"], choices: YES },
};

/** Returns the `element` that holds the controls, and the ways to read and mark them. */
export function optionControls() {
  const entries = Object.entries(OPTIONS).map(([name, option]) => {
    const control = option.choices ? select(option.choices) : html("input", { placeholder: option.blank ?? "automatic", autocapitalize: "off" });
    return { name, control, box: field(option.label, control, option.hint), ...option };
  });
  const revealed = new Set();
  const grid = html("div.fields", entries.map(({ box }) => box));
  const toggle = html("button", { type: "button", onclick: toggleAll });
  let showsAll = false;
  let shownKind = "ratings";

  const takenBy = (kind) => entries.filter(({ kinds }) => kinds?.includes(kind) ?? true);

  function toggleAll() {
    showsAll = !showsAll;
    show(shownKind);
  }

  /** Shows the controls of a kind of file that are set or have been named, and those named now. */
  function show(kind, names = []) {
    shownKind = kind;
    for (const name of names) revealed.add(name);
    for (const { box } of entries) box.hidden = true;
    for (const { name, control, box } of takenBy(kind)) box.hidden = !(showsAll || control.value || revealed.has(name));
    grid.hidden = entries.every(({ box }) => box.hidden);
    fill(toggle, showsAll ? "Fewer options" : "More options");
  }

  /** What is set, of the options that a kind of file takes. */
  function query(kind) {
    const pairs = takenBy(kind).flatMap(({ name, control, isList }) =>
      (isList ? control.value.split(",") : [control.value]).map((value) => [name, value.trim()]));
    return new URLSearchParams(pairs.filter(([, value]) => value));
  }

  show(shownKind);
  const controls = Object.fromEntries(entries.map(({ name, control }) => [name, control]));
  return { element: grid, toggle, controls, show, query };
}
