// Calls to the public API, with the key if there is one.

const KEY_NAME = "rankwise-key";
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
  throw new Error(await explain(response));
}

async function explain(response) {
  const { code, detail } = await response.json().catch(() => ({}));
  if (code === "scope_too_narrow") return `Your key is not allowed to do that. ${detail}`;
  return detail ?? `The server answered with status ${response.status}.`;
}
