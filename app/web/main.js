// Shows the page that the address names.

import { apiKey, onKeyNeeded } from "./api.js";
import { datasetPage } from "./pages/dataset.js";
import { homePage } from "./pages/home.js";
import { keyPage } from "./pages/key.js";
import { currentRoute } from "./route.js";

const main = document.querySelector("main");
const forgetKey = document.querySelector("#forget-key");
let visit = new AbortController();

/** `page` gets a signal that fires when the reader leaves it. */
function show(page) {
  visit.abort();
  visit = new AbortController();
  forgetKey.hidden = !apiKey.get();
  main.replaceChildren(page(visit.signal));
}

function showRoute() {
  const route = currentRoute();
  document.title = route.dataset ? `${route.dataset} · Rankwise` : "Rankwise";
  show((left) => (route.dataset ? datasetPage(route, left) : homePage(left)));
}

onKeyNeeded((refused) => {
  show(() => keyPage(refused, showRoute));
  main.querySelector("input").focus();
});
forgetKey.addEventListener("click", () => {
  apiKey.forget();
  showRoute();
});
addEventListener("hashchange", () => {
  showRoute();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});
showRoute();
