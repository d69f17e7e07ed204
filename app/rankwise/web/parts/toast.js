// Tells how an action went: at the foot of the screen, or beside the control at fault.

import { fill, html } from "../dom.js";

const SHOWN_MS = { good: 4000, bad: 10000 };

const place = document.querySelector("#toast");
let timer;

export function toast(message, tone) {
  clear();
  fill(place, html(`p.notice.${tone}`, message));
  timer = setTimeout(clear, SHOWN_MS[tone]);
}

/** Puts the message over `control`, where a phone's keyboard cannot hide it, and marks the control until it is edited. */
export function toastBeside(control, message) {
  toast(message, "bad");
  const note = place.firstChild;
  control.scrollIntoView({ block: "nearest", inline: "nearest" });
  const box = control.getBoundingClientRect();
  place.classList.add("beside-control");
  place.style.setProperty("--top", `${box.top + scrollY}px`);
  place.style.setProperty("--left", `${box.left}px`);
  place.style.setProperty("--width", `${note.offsetWidth}px`);

  control.ariaInvalid = "true";
  control.addEventListener("input", () => {
    control.ariaInvalid = null;
    if (note.isConnected) clear();
  }, { once: true });
}

function clear() {
  clearTimeout(timer);
  fill(place).classList.remove("beside-control");
}

addEventListener("hashchange", () => place.matches(".beside-control") && clear());
