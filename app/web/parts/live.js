// A region that loads its own content, with loading and error states.

import { fill, html } from "../dom.js";

/**
 * Returns an element with a `reload` method. One load runs at a time and the last one asked for runs
 * last, so a slow answer never replaces a newer one, and a dragged slider cannot flood the server.
 */
export function live(load) {
  const region = html("div.live", { tabindex: -1 }, html("p.loading", "Loading…"));
  let running = false;
  let wanted = false;

  const failure = (error) =>
    html("div.notice.bad", { role: "alert" },
      html("span", error.message),
      html("button", { type: "button", onclick: reload }, "Try again"));

  async function reload() {
    wanted = true;
    if (running) return;
    running = true;
    region.ariaBusy = "true";
    while (wanted) {
      wanted = false;
      redraw(region, await load().catch(failure));
    }
    region.ariaBusy = "false";
    running = false;
  }

  reload();
  return Object.assign(region, { reload });
}

/** Replaces the content, and keeps the keyboard's place: on the control of the same name, or else nearby. */
export function redraw(region, content) {
  if (content === region.firstChild) return;
  const nameOf = (control) => control.ariaLabel ?? control.textContent;
  const focused = region.contains(document.activeElement) && document.activeElement;
  fill(region, content);
  if (!focused || focused === region) return;
  const twin = [...region.querySelectorAll(focused.tagName)].find((each) => nameOf(each) === nameOf(focused));
  (twin ?? region).focus({ preventScroll: true });
}
