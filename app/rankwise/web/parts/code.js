import { html } from "../dom.js";

/** A text of the service's, with what stands between backticks set as code. */
export const withCode = (text) => text.split(/`([^`]*)`/).map((part, place) => (place % 2 ? html("code", part) : part));
