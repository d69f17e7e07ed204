// One dataset: its routes, and its latest state.

import { call, path } from "./api.js";
import { href } from "./route.js";

export const isFitting = (state) => ["queued", "running"].includes(state.last_fit?.status);

export const expectsModel = (state) =>
  isFitting(state) || (state.ratings > 0 && !state.up_to_date && !state.pinned && !state.last_fit?.error);

export class Dataset {
  state = null;
  #watchers = [];
  #asked = 0;
  #answered = 0;

  constructor(name) {
    this.name = name;
    this.url = path`/datasets/${name}`;
  }

  get events() {
    return this.state.feedback === "events";
  }

  href = (route) => href({ dataset: this.name, ...route });
  call = (method, url, options) => call(method, this.url + url, options);
  get = (url, query) => this.call("GET", url, { query });
  post = (url, json) => this.call("POST", url, { json });

  /** A write, after which the state is read again. */
  async change(method, url, json, query) {
    await this.call(method, url, { json, query });
    await this.refresh();
  }

  async refresh() {
    const turn = ++this.#asked;
    const state = await this.get("");
    if (turn < this.#answered) return;
    this.#answered = turn;
    this.state = state;
    for (const watcher of this.#watchers) watcher();
  }

  /** Calls `listener` whenever the part of the state that `select` picks has changed. */
  watch(select, listener) {
    let seen = JSON.stringify(select(this.state));
    this.#watchers.push(() => {
      const before = seen;
      seen = JSON.stringify(select(this.state));
      if (seen !== before) listener();
    });
  }
}
