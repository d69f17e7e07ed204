// What goes into a dataset: files, past and under way.

import { may } from "../access.js";
import { html } from "../dom.js";
import { ago, counted } from "../format.js";
import { badge, card, empty, rows } from "../parts/blocks.js";
import { paged } from "../parts/paged.js";
import { importReport, nounOf } from "./upload-report.js";
import { uploadCard } from "./upload.js";

const FIRST_PAGE = 5;
const STATUSES = {
  staging: ["Checking the file", "warn"],
  merging: ["Storing", "warn"],
  succeeded: ["Done", "good"],
  failed: ["Failed", "bad"],
};

export function dataTab(dataset, _, left) {
  const imports = paged(dataset, "imports", FIRST_PAGE, async (count) => {
    const { imports, next_cursor: more } = await dataset.pages("/imports", {}, count);
    return [imports.length ? rows(imports.map((job) => importRow(dataset, job))) : empty("No imports"), more];
  }, () => dataset.readings);
  return [
    may("write") && uploadCard({ into: dataset, left }),
    card("Imports", "Those of the last 30 days. Once its file has been sent, an import carries on if you leave.", imports),
  ];
}

function importRow(dataset, job) {
  const holds = job.kind === "ratings" && dataset.events ? "events" : job.kind;
  const amount = counted(job.accepted, nounOf(job, holds));
  const title = { staging: "A file", merging: `${amount} so far`, succeeded: amount, failed: "A file" }[job.status];
  const summary = [title, badge(...STATUSES[job.status])];
  return [
    job.status === "succeeded"
      ? html("details", html("summary", summary), importReport(job, holds))
      : [summary, job.error && html("p.hint", job.error)],
    html("span.hint.top", ago(job.created_at)),
  ];
}
