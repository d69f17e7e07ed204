// One dataset: its routes, its latest state, and the parts of a page that follow it.

import { call, path, readPages } from "./api.js";
import { live } from "./parts/live.js";
import { href } from "./route.js";

export const isFitting = (state) => ["queued", "running"].includes(state.last_fit?.status);

const SOON_MS = 60_000;

/** Whether a new model may come at any moment, so that the state is worth reading often. */
export const expectsModel = (state) =>
  isFitting(state) || (state.next_fit_at !== null && new Date(state.next_fit_at) - Date.now() < SOON_MS);

const anyChange = (state) => [state.revision, state.model_version];

/** For `follow`, where the state does not show a change. */
export const every = (seconds) => (state) => [state.revision, Math.floor(Date.now() / 1000 / seconds)];

const PACE_MS = 15_000;

/** For `follow`, where loading is costly. A stream of writes shows at a slow pace, and a large change at once. */
export function paced() {
  let revision = null;
  let seenAt = 0;
  return (state) => {
    if (state.revision !== revision && Date.now() - seenAt > PACE_MS) {
      revision = state.revision;
      seenAt = Date.now();
    }
    return [revision, (state.ratings + state.events).toPrecision(2)];
  };
}

export class Dataset {
  state = null;
  #followers = new Set();
  #asked = 0;
  #answered = 0;

  constructor(name) {
    this.name = name;
    this.url = path`/datasets/${name}`;
  }

  get events() {
    return this.state.feedback === "events";
  }

  /** For what the browser keeps. A new dataset of the same name has another. */
  get identity() {
    return `${this.state.created_at} ${this.name}`;
  }

  /** For `follow`, to load again with every reading of the state. */
  get readings() {
    return this.#answered;
  }

  href = (route) => href({ dataset: this.name, ...route });
  call = (method, url, options) => call(method, this.url + url, options);
  get = (url, query) => this.call("GET", url, { query });
  post = (url, json) => this.call("POST", url, { json });
  pages = (url, query, count) => readPages(this.url + url, query, count);

  exists = () => this.get("").then(() => true, (error) => (error.code === "dataset_not_found" ? false : Promise.reject(error)));

  /** A write, after which the state is read again. The write stands even if that reading fails. */
  async change(method, url, options) {
    // A write creates a missing dataset, so a page left open would bring a deleted one back.
    if (this.state && !(await this.exists())) throw new Error(`“${this.name}” has been deleted, so nothing was saved.`);
    const answer = await this.call(method, url, options);
    await this.refresh().catch(() => {});
    return answer;
  }

  async refresh() {
    const turn = ++this.#asked;
    const state = await this.get("");
    if (turn < this.#answered) return;
    this.#answered = turn;
    this.state = state;
    for (const follower of this.#followers) follower();
  }

  /**
   * A live region that loads again when the dataset changes, here or anywhere else. `select` narrows
   * that to a part of the state.
   */
  follow(load, select = anyChange) {
    const region = live(load);
    let seen = JSON.stringify(select(this.state));
    let shown = false;
    const follower = () => {
      if (shown && !region.isConnected) return this.#followers.delete(follower);
      shown = region.isConnected;
      const before = seen;
      seen = JSON.stringify(select(this.state));
      if (seen !== before) region.reload();
    };
    this.#followers.add(follower);
    return region;
  }
}
