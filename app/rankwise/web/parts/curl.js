// A request to the service, as a curl command to copy.

import { apiKey } from "../api.js";
import { html } from "../dom.js";
import { actionButton } from "./actions.js";

export const forShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export const jsonFlag = (body) => `--json ${forShell(JSON.stringify(body))}`;

/** `route` is relative to the dataset. */
export function curlBlock(dataset, route, flags) {
  const address = new URL(`v1${dataset.url}${route}`, location.href).href;
  const key = apiKey.get() ? ['-H "Authorization: Bearer $KEY"'] : [];
  const command = [`curl ${forShell(address)}`, ...key, ...flags].join(" \\\n  ");
  async function copy() {
    await navigator.clipboard.writeText(command);
    return "The request is copied.";
  }
  // Over plain HTTP a page has no clipboard. A click on the command selects all of it.
  return html("div.request",
    html("pre", { role: "group", "aria-label": "The request" }, command),
    navigator.clipboard && actionButton("Copy", copy, { "aria-label": "Copy the request" }));
}
