// Takes a file that is dropped or chosen, and shows its form and then its report.

import { fill, html } from "../dom.js";
import { card } from "../parts/blocks.js";
import { importForm } from "./upload-form.js";

/** Imports into the dataset `into`, or else one that the reader names. A file may be dropped anywhere until `left` fires. */
export function uploadCard({ into, onImported, left }) {
  let form = null;
  const details = html("div.stack");
  const input = html("input.unseen", { type: "file", onchange: () => take(input.files[0]) });
  const zone = html("label.dropzone", input,
    html("strong", "Drop a file here, or choose one"),
    html("span.hint", "CSV, Excel, Parquet or JSON Lines, of orders, events, ratings or a catalogue."));

  function take(file) {
    if (!file) return;
    // A file that comes again has been mended, so the choices made for it stay.
    if (form?.fileName === file.name) form.retake(file);
    else fill(details, (form = importForm(file, into, finish)));
    input.value = "";
    details.querySelector("input, select").focus();
  }

  function finish(dataset, reports) {
    const link = !into && html("a.button.primary", { href: dataset.href() }, `Open ${dataset.name}`);
    form = null;
    fill(details, reports, link && html("div", link));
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
