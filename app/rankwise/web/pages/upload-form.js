// The form for one file: its preview, the controls that mend a refusal, and the import itself.

import { access } from "../access.js";
import { Dataset } from "../dataset.js";
import { fill, html } from "../dom.js";
import { bytes, counted } from "../format.js";
import { action, confirmFirst } from "../parts/actions.js";
import { field, idInput, select } from "../parts/blocks.js";
import { live } from "../parts/live.js";
import { controlsNamed, inPageWords, suggestion } from "./upload-errors.js";
import { KIND, OPTIONS, optionControls } from "./upload-options.js";
import { Upload } from "./upload-plan.js";
import { importReport, losses } from "./upload-report.js";

const UNDATED = { replace: "Its undated rows replace the stored totals.", add: "Its undated rows add to the stored totals, each time." };

/** Imports into the dataset `into`, or else one that the reader names. `onDone` gets the dataset and the reports. */
export function importForm(file, into, onDone) {
  let upload = new Upload(file);
  /** Whether to take titles and prices too, once the reader has said. */
  let wantsNames = null;

  const name = idInput({ value: access.dataset ?? file.name.replace(/(?<=.)\..*/, "") });
  const kind = select(KIND.choices);
  if (into?.events) kind.querySelector("[value=ratings]").remove();
  const options = optionControls();
  const controls = { name, feedback: kind, ...options.controls };
  const refusal = html("div.notice.bad.whole-row", { role: "alert" });
  const submit = html("button.primary", "Import");
  const size = html("span.hint", bytes(file.size));

  /** The imports that the form asks for now. */
  async function plan() {
    if (!into && !name.value.trim()) throw nameError("Give the dataset a name.");
    const dataset = into ?? new Dataset(name.value.trim());
    const exists = await dataset.exists();
    if (exists) await dataset.refresh();

    const main = await upload.mainStep(dataset, kind.value, options.query);
    if (main.kind === "items" && !exists) {
      throw nameError(`This file is a catalogue, and there is no dataset “${dataset.name}”. Name the one whose items it describes.`);
    }
    const naming = await upload.namingStep(dataset, main);
    // The items that the dataset has may have better titles, from a product feed.
    const takesNames = Boolean(naming) && (wantsNames ?? naming.forecast.matched === 0);
    return { dataset, exists, main, naming, takesNames };
  }

  function clearRefusal() {
    refusal.remove();
    for (const control of Object.values(controls)) control.ariaInvalid = null;
  }

  /** Shows an error under the first control that it names, and tells whether it names one. */
  function showRefusal(error) {
    const names = error.controlNames ?? controlsNamed(error);
    if (error.kind) options.show(error.kind, names);
    const control = names.map((each) => controls[each]).find((each) => each.checkVisibility());
    if (!control) return false;

    const suggested = suggestion(error.message);
    fill(refusal, html("span", inPageWords(error.message)),
      suggested
        ? html("button", { type: "button", onclick: () => adopt(suggested) }, "Set it")
        : html("button", { type: "button", onclick: preview.reload }, "Try again"));
    control.ariaInvalid = "true";
    control.closest("div.field").after(refusal);
    return true;
  }

  function adopt({ name, value }) {
    controls[name].value = value;
    preview.reload();
  }

  function namesOffer({ forecast }, checked) {
    const { title, tags = [], metadata = [] } = forecast.read_as.columns;
    const quoted = (columns) => columns.map((column) => `“${column}”`).join(", ");
    const others = [...tags, ...metadata];
    return html("label.offer",
      html("input", { type: "checkbox", checked, onchange: ({ target }) => (wantsNames = target.checked) }),
      html("span",
        html("strong", `Also name ${counted(forecast.accepted, "item")} from this file`),
        html("span.hint", `Each gets its commonest title from ${quoted(title)}${others.length ? `, and likewise its ${quoted(others)}` : ""}.`)));
  }

  function previewOffer() {
    function onclick() {
      upload.hasPreview = true;
      preview.reload();
    }
    return html("div.report",
      html("strong", "This file is large, so its preview takes a while."),
      html("p.hint", "A preview says what kind of file it is and what would be stored, and offers to name the products of an order export."),
      html("div", html("button", { type: "button", onclick }, "Preview it")));
  }

  function previewOf({ dataset, exists, main, naming, takesNames }) {
    const { forecast } = main;
    const mayLoseUndated = exists && forecast && losesUndated(forecast) && !main.query.has("overwrite");
    options.show(main.kind, mayLoseUndated ? ["overwrite"] : []);
    return html("div.stack",
      exists && !into && html("p.notice.warn", `“${dataset.name}” exists, so this file will be added to it.`),
      forecast ? importReport(forecast, takesNames ? columnsOf(naming) : []) : previewOffer(),
      mayLoseUndated && html("p.hint", `A row with no date loses to a dated rating, unless “${OPTIONS.overwrite.label}” is “Yes”.`),
      naming && namesOffer(naming, takesNames));
  }

  const preview = live(async () => {
    // Enter in a box both changes the plan and submits the form. It must not import what was never shown.
    submit.disabled = true;
    try {
      const planned = await plan().finally(clearRefusal);
      submit.disabled = false;
      return previewOf(planned);
    } catch (error) {
      if (!showRefusal(error)) throw error;
    }
  });

  async function store() {
    const { dataset, exists, main, naming, takesNames } = await plan();
    const steps = takesNames ? [main, naming] : [main];
    const harm = steps.map(harmOf).filter(Boolean).join(" ");
    if (exists && (harm || !into)) await confirmFirst(`Import into “${dataset.name}”?`, `The dataset exists. ${harm}`, "Import");

    const reports = [importReport(await upload.run(dataset, main), takesNames ? columnsOf(naming) : [])];
    if (takesNames) reports.push(await upload.run(dataset, naming).then(namesReport, namesFailure));
    onDone(dataset, reports);
  }

  /** A file that had no preview is refused only now. */
  async function storeOrShowRefusal() {
    clearRefusal();
    try {
      await store();
    } catch (error) {
      if (!error.code || !showRefusal(error)) throw error;
    }
  }

  function retake(mended) {
    upload = new Upload(mended);
    fill(size, bytes(mended.size));
    preview.reload();
  }

  const form = html("form.stack", { onsubmit: action(storeOrShowRefusal), onchange: preview.reload },
    html("h3", file.name, " ", size),
    html("div.fields", !into && field("Dataset name", name), field(KIND.label, kind)),
    options.element,
    preview,
    html("div.inline", submit, options.toggle));
  return Object.assign(form, { fileName: file.name, retake });
}

const nameError = (message) => Object.assign(new Error(message), { controlNames: ["name"] });

const losesUndated = ({ kind, types, superseded, read_as }) =>
  kind === "ratings" && !types.length && superseded > 0 && !read_as.timestamp_column;

const columnsOf = ({ forecast }) => Object.values(forecast.read_as.columns).flat();

function harmOf({ forecast, query }) {
  const lost = forecast ? losses(forecast) : "Without a preview, there is no telling what the file replaces.";
  return [lost, UNDATED[query.get("undated")]].filter(Boolean).join(" ");
}

const namesReport = ({ accepted }) => html("p.notice.good", `Named ${counted(accepted, "item")}.`);

/** The rows are stored by now, so their report must not give way to this error. */
const namesFailure = (error) => html("p.notice.bad", "The items were not named. ", inPageWords(error.message));
