// Controls that change something: each runs once, asks before it destroys, and tells how it went.

import { html } from "../dom.js";
import { toast, toastBeside } from "./toast.js";

const DOUBLE_CLICK = { ms: 500, pixels: 8 };
const CANCELLED = Symbol("cancelled");
let lastClick, actingClick;

// By the second half of a double click, another row or a dialog may lie under the pointer. So the guard
// goes by place and time, and not by control.
addEventListener("click", (click) => {
  const isRepeat = actingClick && click.timeStamp - actingClick.timeStamp < DOUBLE_CLICK.ms &&
    Math.hypot(click.clientX - actingClick.clientX, click.clientY - actingClick.clientY) < DOUBLE_CLICK.pixels &&
    (click.detail > 0 || isSameButton(click.target, actingClick.target));
  if (isRepeat) {
    click.preventDefault();
    click.stopImmediatePropagation();
  } else {
    [lastClick, actingClick] = [click, null];
  }
}, { capture: true });

/** For the keyboard, which has no place. A form may be sent twice in a moment, with other values. */
const isSameButton = (one, other) => one.type === "button" && one.ariaLabel === other.ariaLabel && one.textContent === other.textContent;

/**
 * A listener that runs `work` once at a time, and shows the message that it returns or its error. An error
 * may carry the `control` at fault.
 */
export function action(work) {
  return async (event) => {
    event.preventDefault();
    const control = event.currentTarget;
    if (control.ariaBusy === "true") return;
    control.ariaBusy = "true";
    if (event.type !== "change") actingClick = lastClick;
    try {
      const message = await work();
      for (const input of control.querySelectorAll("input")) input.defaultValue = input.value;
      if (message) toast(message, "good");
    } catch (error) {
      if (error !== CANCELLED) showError(error, control);
    }
    control.ariaBusy = null;
  };
}

function showError(error, source) {
  const boxes = source.matches("input") ? [source] : source.querySelectorAll("input");
  const control = error.control ?? (boxes.length === 1 ? boxes[0] : null);
  if (!control?.checkVisibility()) return toast(error.message, "bad");
  // A cell is saved as the typist moves on, and must not catch the keys meant for the next.
  if (control !== source) control.focus();
  toastBeside(control, error.message);
}

export const actionButton = (text, work, attributes) =>
  html("button", { type: "button", onclick: action(work), ...attributes }, text);

/** Asks before the work of an `action` destroys something, and ends that work unless the answer is `verb`. */
export function confirmFirst(question, consequence, verb) {
  return new Promise((resolve, reject) => {
    function onclose() {
      dialog.remove();
      if (dialog.returnValue) resolve();
      else reject(CANCELLED);
    }
    function agree(click) {
      actingClick = click;
      dialog.close(verb);
    }
    const dialog = html("dialog", { "aria-label": question, onclose },
      html("div.stack", html("h2", question), html("p", consequence),
        html("div.inline.ending",
          html("button", { autofocus: true, onclick: () => dialog.close() }, "Cancel"),
          html("button.danger", { onclick: agree }, verb))));
    document.body.append(dialog);
    dialog.showModal();
  });
}
