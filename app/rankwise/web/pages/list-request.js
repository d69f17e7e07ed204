// The request with which a site gets a list.

import { path } from "../api.js";
import { asText } from "../format.js";
import { curlBlock, forShell, jsonFlag } from "../parts/curl.js";

const PLAIN = /^\w+=[\w.-]*$/;

export function requestBlock(dataset, { list, user, item, cart }, options) {
  if (cart) return curlBlock(dataset, "/recommendations", [jsonFlag({ ratings: cart, ...options })]);

  const isOwn = list.needs === "user";
  const owner = isOwn ? path`/users/${user}` : item ? path`/items/${item}` : "";
  const route = `${owner}/${list.row}`;
  const parameters = asParameters(user && !isOwn ? { user, ...options } : options);
  // A rule cannot be read once it is percent-encoded, so curl is left to do that.
  if (!parameters.every((parameter) => PLAIN.test(parameter))) {
    return curlBlock(dataset, route, ["--get", ...parameters.map((parameter) => `--data-urlencode ${forShell(parameter)}`)]);
  }
  return curlBlock(dataset, parameters.length ? `${route}?${parameters.join("&")}` : route, []);
}

/** Each as `name=value`. A list's values each repeat its name, and an object is JSON. */
const asParameters = (options) =>
  Object.entries(options).flatMap(([name, value]) => [value].flat().map((each) => `${name}=${asText(each)}`));
