// A region that loads its own content, with loading and error states.

import { fill, html, present } from "../dom.js";

const TYPING_PAUSE_MS = 150;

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
      const content = await load().catch(failure);
      // What was loaded before someone finished typing may lack what they typed.
      if (await typingEnded(region)) wanted = true;
      else redraw(region, content);
    }
    region.ariaBusy = "false";
    running = false;
  }

  reload();
  return Object.assign(region, { reload });
}

/** Waits while an input holds something that is not saved yet, and tells whether it had to. */
async function typingEnded(region) {
  const isTyping = () => [...region.querySelectorAll("input:focus:not([type=checkbox], [type=range], [type=search]), input[aria-busy]")]
    .some((input) => input.value !== input.defaultValue && input.closest(".live") === region);
  if (!isTyping()) return false;
  while (isTyping()) await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE_MS));
  return true;
}

/**
 * Replaces the content unless it is the same, so that a reload cannot swallow a click. What was unfolded or
 * scrolled stays so, and the keyboard keeps its place: on the control of the same name, or else nearby.
 */
export function redraw(region, content) {
  const [fresh, old] = [present(content), [...region.childNodes]];
  const nameOf = (control) => control.ariaLabel ?? control.textContent;
  const within = (selector) => fresh.flatMap((node) => [...node.querySelectorAll(selector)]);
  const unfolded = new Set([...region.querySelectorAll("details[open]")].map(nameOf));
  for (const details of within("details")) details.open = unfolded.has(nameOf(details));
  if (fresh.length === old.length && fresh.every((node, place) => node.isEqualNode(old[place]))) return;

  const focused = region.contains(document.activeElement) && document.activeElement;
  const selection = focused?.selectionStart != null && [focused.selectionStart, focused.selectionEnd];
  const scrolled = [...region.querySelectorAll(".scroll")].map((box) => box.scrollLeft);
  fill(region, fresh);
  region.querySelectorAll(".scroll").forEach((box, place) => (box.scrollLeft = scrolled[place] ?? 0));
  if (!focused || focused === region) return;
  const twin = [...region.querySelectorAll(focused.tagName)].find((each) => nameOf(each) === nameOf(focused));
  (twin ?? region).focus({ preventScroll: true });
  // Someone who types 45 over a 4 seems, after one key, to have typed nothing. Selecting all would store 5.
  if (selection && twin?.value === focused.value) twin.setSelectionRange(...selection);
  else twin?.select?.();
}
