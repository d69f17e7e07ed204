// Works out, by dry runs, which imports a file calls for and what they would do.

/** A preview sends the whole file, so a large one has none unless the reader asks. */
const LARGEST_PREVIEW = 50e6;
/** The options that hold for a file whatever is taken from it. */
const READING_OPTIONS = ["encoding", "delimiter", "sheet", "header", "date_order", "where", "literal_ids"];

/** Sends one file to datasets. A step is one import of it, as {kind, query}. An error tells the `kind` that was refused. */
export class Upload {
  #forecasts = new Map();

  constructor(file) {
    this.file = file;
    this.hasPreview = file.size <= LARGEST_PREVIEW;
  }

  /**
   * The step that imports the file as `kind`, with its `forecast` if the file has a preview. For the kind
   * "auto", a refusal that points to another kind is followed.
   */
  async mainStep(dataset, kind, queryFor) {
    const tried = kind === "auto" ? "ratings" : kind;
    const step = { kind: tried, query: queryFor(tried) };
    if (tried === "events") step.query.set("feedback", "events");
    if (!this.hasPreview) return step;
    try {
      return { ...step, forecast: await this.#dryRun(dataset, step) };
    } catch (error) {
      const other = kind === "auto" && kindAdvised(error);
      if (!other) throw error;
      return this.mainStep(dataset, other, queryFor);
    }
  }

  /** The step that takes titles and prices from columns that the main one leaves unread, or null if there are none. */
  async namingStep(dataset, { kind, query, forecast }) {
    if (kind === "items" || !forecast?.unread.length || !forecast.read_as.item_column) return null;
    const shared = [...query].filter(([name]) => READING_OPTIONS.includes(name));
    const step = { kind: "items", query: new URLSearchParams([...shared, ["item_column", forecast.read_as.item_column]]) };
    // A refusal means only that the file will not do as a catalogue.
    const named = await this.#dryRun(dataset, step).catch((error) => (error.code ? null : Promise.reject(error)));
    if (!named?.read_as.columns.title) return null;

    // Metadata is public, so the buyer or the order must never become a part of it.
    const { item, ...described } = named.read_as.columns;
    const spare = [...forecast.unread, forecast.read_as.price_column];
    return Object.values(described).flat().every((column) => spare.includes(column)) ? { ...step, forecast: named } : null;
  }

  run = (dataset, { kind, query }) => this.#send(dataset, "change", kind, query);

  /** A forecast is kept for as long as the dataset stays as it is. */
  async #dryRun(dataset, { kind, query }) {
    const dryQuery = new URLSearchParams([...query, ["dry_run", true]]);
    const key = JSON.stringify([dataset.name, dataset.state?.created_at, dataset.state?.revision, kind, String(query)]);
    if (!this.#forecasts.has(key)) this.#forecasts.set(key, await this.#send(dataset, "call", kind, dryQuery));
    return this.#forecasts.get(key);
  }

  async #send(dataset, method, kind, query) {
    try {
      return await dataset[method]("POST", kind === "items" ? "/import/items" : "/import", { query, body: this.file });
    } catch (error) {
      if (!error.code) await this.#refuseIfChanged();
      throw Object.assign(error, { kind });
    }
  }

  /** A browser refuses to send a file that has changed on disk, which looks like a dead server. */
  async #refuseIfChanged() {
    await this.file.slice(0, 1).arrayBuffer().catch(() => {
      throw new Error(`${this.file.name} has changed since you chose it. Choose it again.`);
    });
  }
}

/** The kind that a file refused as ratings seems to be, if the refusal leaves no doubt. */
function kindAdvised({ code, message }) {
  if (code === "wrong_kind_of_file") return "items";
  return code === "missing_column" && message.includes("`feedback` to events") ? "events" : null;
}
