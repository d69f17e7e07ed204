// The request with which a site gets a list, as a curl command to copy.

import { apiKey, path } from "../api.js";
import { html } from "../dom.js";
import { asText } from "../format.js";
import { actionButton } from "../parts/actions.js";

const PLAIN = /^\w+=[\w.-]*$/;

const forShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function requestBlock(dataset, subject, options, note) {
  const command = curl(dataset, subject, options);
  async function copy() {
    await navigator.clipboard.writeText(command);
    return "The request is copied.";
  }
  // Over plain HTTP a page has no clipboard. A click on the command selects all of it.
  return html("div.request",
    html("pre", { role: "group", "aria-label": "The request" }, command),
    navigator.clipboard && actionButton("Copy", copy, { "aria-label": "Copy the request" }),
    note ? html("p", note) : null);
}

function curl(dataset, { list, user, item, cart }, options) {
  const address = (route) => forShell(new URL(`v1${dataset.url}${route}`, location.href).href);
  const key = apiKey.get() ? ['-H "Authorization: Bearer $KEY"'] : [];
  const command = (route, flags) => [`curl ${address(route)}`, ...key, ...flags].join(" \\\n  ");
  if (cart) return command("/recommendations", [`--json ${forShell(JSON.stringify({ ratings: cart, ...options }))}`]);

  const isOwn = list.needs === "user";
  const owner = isOwn ? path`/users/${user}` : item ? path`/items/${item}` : "";
  const route = `${owner}/${list.row}`;
  const parameters = asParameters(user && !isOwn ? { user, ...options } : options);
  // A rule cannot be read once it is percent-encoded, so curl is left to do that.
  if (!parameters.every((parameter) => PLAIN.test(parameter))) {
    return command(route, ["--get", ...parameters.map((parameter) => `--data-urlencode ${forShell(parameter)}`)]);
  }
  return command(parameters.length ? `${route}?${parameters.join("&")}` : route, []);
}

/** Each as `name=value`. A list's values each repeat its name, and an object is JSON. */
const asParameters = (options) =>
  Object.entries(options).flatMap(([name, value]) => [value].flat().map((each) => `${name}=${asText(each)}`));
