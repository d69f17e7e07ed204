// Creates a dataset from a file, after showing how the file would be read.

import { Dataset } from "../dataset.js";
import { fill, html } from "../dom.js";
import { bytes } from "../format.js";
import { action } from "../parts/actions.js";
import { card, field } from "../parts/blocks.js";
import { live } from "../parts/live.js";
import { importReport } from "./upload-report.js";

/** A preview sends the whole file, which is not worth doing twice for a large one. */
const LARGEST_PREVIEW = 50e6;
const KINDS = { ratings: "Ratings", events: "Events: views, plays, purchases", items: "Item titles and tags" };

/** `stateOf(name)` finds an existing dataset. A file may be dropped anywhere until `left` fires. */
export function uploadCard(stateOf, onImported, left) {
  const details = html("div.stack");
  const input = html("input.unseen", { type: "file", onchange: () => take(input.files[0]) });
  const zone = html("label.dropzone", input,
    html("strong", "Drop a file here, or choose one"),
    html("span.hint", "CSV, Excel, Parquet or JSON Lines. A row for each rating, or a table of users by items."));

  function take(file) {
    if (!file) return;
    fill(details, importForm(file, stateOf, (dataset, report) => {
      const link = html("a.button.primary", { href: dataset.href() }, `Open ${dataset.name}`);
      fill(details, report, html("div", link));
      link.focus();
      onImported();
    }));
    input.value = "";
    details.querySelector("input").focus();
  }

  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      event.preventDefault();
      zone.classList.toggle("ready", type === "dragover");
      if (type === "drop") take(event.dataTransfer.files[0]);
    }, { signal: left });
  }
  return card("Add a dataset", null, zone, details);
}

function importForm(file, stateOf, onDone) {
  const name = html("input", { required: true, maxlength: 256, value: file.name.replace(/(?<=.)\..*/, "") });
  const kind = html("select", Object.entries(KINDS).map(([value, label]) => html("option", { value }, label)));
  const options = html("input", { placeholder: "missing_values=99&header=false" });
  const needsSetup = () => kind.value === "events" && stateOf(name.value)?.feedback !== "events";

  const upload = (dataset, dryRun) =>
    dataset.call("POST", kind.value === "items" ? "/import/items" : "/import", {
      query: [...new URLSearchParams(options.value), ["dry_run", dryRun]],
      body: file,
    });

  const preview = live(async () => {
    if (!name.value) return html("p.hint", "Give the dataset a name.");
    const possible = file.size <= LARGEST_PREVIEW && !needsSetup();
    return html("div.stack",
      stateOf(name.value) && html("p.notice.warn", `“${name.value}” exists, so this file will be added to it.`),
      possible
        ? importReport(await upload(new Dataset(name.value), true), kind.value)
        : html("p.hint", "You will see how the file was read once it is imported."));
  });

  async function store() {
    const dataset = new Dataset(name.value);
    const setup = needsSetup() && (await dataset.call("PUT", "", { json: { feedback: "events" } }));
    try {
      onDone(dataset, importReport(await upload(dataset, false), kind.value));
    } catch (error) {
      // A refused file must not leave an empty dataset behind.
      if (setup.dataset_created && !(await dataset.get("")).ratings) await dataset.call("DELETE", "");
      throw error;
    }
  }

  return html("form.stack", { onsubmit: action(store), onchange: preview.reload },
    html("h3", file.name, " ", html("span.hint", bytes(file.size))),
    html("div.fields", field("Dataset name", name), field("The file holds", kind), field("Import options, if needed", options)),
    preview,
    html("div", html("button.primary", "Import")));
}
