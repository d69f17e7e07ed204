// Calls to the public API, with the key if there is one.

const KEY_NAME = "rankwise-key";
const LARGEST_PAGE = 1000;
const FIELD_IN_ERROR = /\b(?:body|query)\.(\w+)[^:]*: /g;
const SETTING_IN_ERROR = /`(\w+)`|\b([a-z]+(?:_[a-z]+)+)\b/g;
let askForKey;

export const apiKey = {
  get: () => sessionStorage.getItem(KEY_NAME),
  set: (key) => sessionStorage.setItem(KEY_NAME, key),
  forget: () => sessionStorage.removeItem(KEY_NAME),
};

/** `listener` is told whether a key was sent and refused. */
export function onKeyNeeded(listener) {
  askForKey = listener;
}

/** A template tag that percent-encodes the ids in a path. */
export const path = (parts, ...ids) => String.raw({ raw: parts }, ...ids.map(encodeURIComponent));

export async function call(method, url, { query = {}, json, body } = {}) {
  const key = apiKey.get();
  const headers = {
    ...(key && { Authorization: `Bearer ${key}` }),
    ...(json && { "Content-Type": "application/json" }),
  };
  const options = { method, headers, body: json ? JSON.stringify(json) : body };
  const search = String(new URLSearchParams(query));
  // Relative to the page, so that it works under a proxy's path prefix.
  const response = await fetch(`v1${url}${search && "?"}${search}`, options).catch(() => {
    throw new Error("Rankwise does not answer. Check that it is running.");
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  // A late refusal of an earlier key says nothing about the present one.
  if (response.status === 401 && key === apiKey.get()) {
    apiKey.forget();
    askForKey(Boolean(key));
  }
  const { code, detail } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(detail ?? `The server answered with status ${response.status}.`), { code });
}

/**
 * Where an error names a field, as in `body.scale[0]: …` or `max_rank`, it gets the label of that
 * field's control. `error.field` is the first such field.
 */
export function withLabels(error, labels) {
  function labelled(name, wording) {
    if (!Object.hasOwn(labels, name)) return null;
    error.field ??= name;
    return wording(labels[name]);
  }
  error.message = error.message
    .replace(FIELD_IN_ERROR, (place, name) => labelled(name, (label) => `${label}: `) ?? place)
    .replace(SETTING_IN_ERROR, (word, quoted, bare) => labelled(quoted ?? bare, (label) => `“${label}”`) ?? word);
  return error;
}

/** `withLabels`, for `catch`. */
export const relabel = (labels) => (error) => {
  throw withLabels(error, labels);
};

/** The first `count` entries of a paged route, as one page. */
export async function readPages(url, query = {}, count = Infinity) {
  let [whole, left] = [null, count];
  do {
    const cursor = whole && { cursor: whole.next_cursor };
    const page = await call("GET", url, { query: { ...query, ...cursor, limit: Math.min(left, LARGEST_PAGE) } });
    const lists = Object.keys(page).filter((name) => Array.isArray(page[name]));
    left -= page[lists[0]].length;
    for (const name of whole ? lists : []) page[name] = [...whole[name], ...page[name]];
    whole = page;
  } while (whole.next_cursor && left > 0);
  return whole;
}
