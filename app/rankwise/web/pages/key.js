import { apiKey } from "../api.js";
import { html } from "../dom.js";
import { card, field } from "../parts/blocks.js";

export function keyPage(refused, proceed) {
  // A header can carry nothing but these characters.
  const input = html("input", { type: "password", required: true, autocomplete: "off", pattern: "[ -~¡-ÿ]+" });
  function onsubmit(event) {
    event.preventDefault();
    apiKey.set(input.value.trim());
    proceed();
  }
  return html("div.narrow",
    card("This service needs a key",
      "Enter RANKWISE_API_KEY, or a key made with it. It is kept until you close this tab.",
      html("form.stack", { onsubmit },
        refused && html("p.notice.bad", { role: "alert" }, "That key was not accepted."),
        field("API key", input),
        html("button.primary", "Continue"))));
}
