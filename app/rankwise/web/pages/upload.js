// Imports a file, after showing how it would be read and what it would change.

import { access } from "../access.js";
import { Dataset } from "../dataset.js";
import { fill, html } from "../dom.js";
import { bytes } from "../format.js";
import { action, confirmFirst } from "../parts/actions.js";
import { card, field, idInput, select } from "../parts/blocks.js";
import { live } from "../parts/live.js";
import { importReport, losses } from "./upload-report.js";

/** A preview sends the whole file, which is not worth doing twice for a large one. */
const LARGEST_PREVIEW = 50e6;
const KINDS = { ratings: "Ratings", events: "Events: views, plays, purchases", items: "A catalogue: titles, tags, metadata" };
const UNDATED = { replace: "Its undated rows replace the stored totals.", add: "Its undated rows add to the stored totals, each time." };

/** Imports into the dataset `into`, or else one that the reader names. A file may be dropped anywhere until `left` fires. */
export function uploadCard({ into, onImported, left }) {
  let form = null;
  const details = html("div.stack");
  const input = html("input.unseen", { type: "file", onchange: () => take(input.files[0]) });
  const zone = html("label.dropzone", input,
    html("strong", "Drop a file here, or choose one"),
    html("span.hint", "CSV, Excel, Parquet or JSON Lines, of ratings, events or a catalogue."));

  function take(file) {
    if (!file) return;
    // A file that comes again has been mended, so the choices made for it stay.
    if (form?.fileName === file.name) form.retake(file);
    else fill(details, (form = importForm(file, into, finish)));
    input.value = "";
    details.querySelector("input, select").focus();
  }

  function finish(dataset, report) {
    const link = !into && html("a.button.primary", { href: dataset.href() }, `Open ${dataset.name}`);
    form = null;
    fill(details, report, link && html("div", link));
    if (link) link.focus();
    onImported?.();
  }

  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      event.preventDefault();
      zone.classList.toggle("ready", type === "dragover");
      if (type === "drop") take(event.dataTransfer.files[0]);
    }, { signal: left });
  }
  return card(into ? "Import a file" : "Add a dataset", null, zone, details);
}

function importForm(file, into, onDone) {
  const name = idInput({ value: access.dataset ?? file.name.replace(/(?<=.)\..*/, "") });
  const kind = select(into?.events ? { events: KINDS.events, items: KINDS.items } : KINDS);
  const options = html("input", { placeholder: "missing_values=99&header=false" });

  /** The import that the form asks for now, with the report of a dry run if the file is small enough. */
  async function plan() {
    if (!into && !name.value.trim()) throw new Error("Give the dataset a name.");
    const dataset = into ?? new Dataset(name.value.trim());
    const [holds, query] = [kind.value, new URLSearchParams(options.value.trim())];
    if (holds === "events") query.set("feedback", "events");
    const exists = Boolean(into) || (await dataset.exists());
    if (holds === "items" && !exists) {
      throw new Error(`There is no dataset “${dataset.name}”. Name the one whose items this catalogue describes.`);
    }
    const url = holds === "items" ? "/import/items" : "/import";
    const send = (method, query) => dataset[method]("POST", url, { query, body: file }).catch(blameFile);
    const dryQuery = new URLSearchParams(query);
    dryQuery.set("dry_run", true);
    const forecast = file.size <= LARGEST_PREVIEW && (await send("call", dryQuery));
    const harm = [
      forecast ? losses(forecast) : "The file is too large to tell beforehand what it replaces.",
      UNDATED[query.get("undated")],
    ].filter(Boolean).join(" ");
    return { dataset, holds, exists, forecast, harm, run: () => send("change", query) };
  }

  /** A browser refuses to send a file that has changed on disk, which looks like a dead server. */
  async function blameFile(error) {
    if (!error.code) {
      await file.slice(0, 1).arrayBuffer().catch(() => {
        throw new Error(`${file.name} has changed since you chose it. Choose it again.`);
      });
    }
    throw error;
  }

  const submit = html("button.primary", "Import");
  const preview = live(async () => {
    // Enter in a box both changes the plan and submits the form. It must not import what was never shown.
    submit.disabled = true;
    const { dataset, holds, exists, forecast } = await plan().finally(() => (submit.disabled = false));
    return html("div.stack",
      exists && !into && html("p.notice.warn", `“${dataset.name}” exists, so this file will be added to it.`),
      forecast ? importReport(forecast, holds) : html("p.hint", "This file is too large to preview. Its report follows the import."));
  });

  async function store() {
    const { dataset, holds, exists, harm, run } = await plan();
    if (exists && (harm || !into)) await confirmFirst(`Import into “${dataset.name}”?`, `The dataset exists. ${harm}`, "Import");
    const outcome = await run();
    if (outcome.status === "dry_run") return "Nothing was stored, because the options ask for a dry run.";
    onDone(dataset, importReport(outcome, holds));
  }

  const size = html("span.hint", bytes(file.size));
  function retake(mended) {
    file = mended;
    fill(size, bytes(file.size));
    preview.reload();
  }

  const form = html("form.stack", { onsubmit: action(store), onchange: preview.reload },
    html("h3", file.name, " ", size),
    html("div.fields", !into && field("Dataset name", name), field("The file holds", kind), field("Import options, if needed", options)),
    preview,
    html("div", submit));
  return Object.assign(form, { fileName: file.name, retake });
}
