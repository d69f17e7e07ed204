// A dataset's imports, and the way to undo one.

import { may } from "../access.js";
import { path } from "../api.js";
import { html } from "../dom.js";
import { ago, counted, number } from "../format.js";
import { actionButton, confirmFirst } from "../parts/actions.js";
import { badge, card, empty, rows } from "../parts/blocks.js";
import { paged } from "../parts/paged.js";
import { inPageWords } from "./upload-errors.js";
import { amountOf, importReport } from "./upload-report.js";

const FIRST_PAGE = 5;
const UNDOABLE_MS = 7 * 86400e3;
const STATUSES = {
  staging: ["Checking the file", "warn"],
  merging: ["Storing", "warn"],
  succeeded: ["Done", "good"],
  failed: ["Failed", "bad"],
  undoing: ["Being undone", "warn"],
  undone: ["Undone", "plain"],
};

export function importsCard(dataset) {
  const list = paged(dataset, "imports", FIRST_PAGE, async (count) => {
    const { imports, next_cursor: more } = await dataset.pages("/imports", {}, count);
    return [imports.length ? rows(imports.map((job) => importRow(dataset, job))) : empty("No imports"), more];
  }, () => dataset.readings);
  return card("Imports", "Those of the last 30 days. Each can be undone for seven days.", list);
}

const importRow = (dataset, job) => [
  description(job),
  html("span.beside.top",
    html("span.hint", ago(job.created_at)),
    isUndoable(job) && may("write") && actionButton("Undo", () => undo(dataset, job))),
];

const isUndoable = (job) => job.status === "succeeded" && Date.now() - new Date(job.created_at) < UNDOABLE_MS;

function description(job) {
  const status = badge(...STATUSES[job.status]);
  switch (job.status) {
    case "succeeded":
      return html("details", html("summary", amountOf(job), status), importReport(job));
    case "merging":
      return [`${amountOf(job)} so far`, status];
    case "undoing":
    case "undone":
      return [amountOf(job), status, html("p.hint", undoCounts(job))];
    default:
      return ["A file", status, job.error && html("p.hint", inPageWords(job.error))];
  }
}

const undoCounts = ({ removed, restored }) => `${counted(removed, "row")} taken out, and ${number(restored)} brought back.`;

async function undo(dataset, job) {
  const effect = job.kind === "items"
    ? "Its items get back the titles, tags and metadata that they had."
    : "What it added goes, and what it replaced comes back. A fit follows.";
  await confirmFirst(`Undo the import of ${amountOf(job)}?`, `It was made ${ago(job.created_at)}. ${effect} Later changes stay.`, "Undo");
  const undone = await dataset.change("DELETE", path`/imports/${job.id}`);
  return `The import is undone: ${undoCounts(undone)}`;
}
