// Controls that change something, and the message that tells how it went.

import { fill, html } from "../dom.js";

const SHOWN_MS = { good: 4000, bad: 10000 };
let timer;

function toast(message, tone) {
  const place = fill(document.querySelector("#toast"), html(`p.notice.${tone}`, message));
  clearTimeout(timer);
  timer = setTimeout(() => fill(place), SHOWN_MS[tone]);
}

/** A listener that runs `work` once at a time, and shows the message that it returns or its error. */
export function action(work) {
  return async (event) => {
    event.preventDefault();
    const control = event.currentTarget;
    if (control.ariaBusy === "true") return;
    control.ariaBusy = "true";
    try {
      const message = await work();
      if (message) toast(message, "good");
    } catch (error) {
      toast(error.message, "bad");
    }
    control.ariaBusy = "false";
  };
}

export const actionButton = (text, work, attributes) =>
  html("button", { type: "button", onclick: action(work), ...attributes }, text);
