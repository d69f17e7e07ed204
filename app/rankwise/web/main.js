// Shows the page that the address names.

import { access, loadAccess } from "./access.js";
import { apiKey, onKeyNeeded } from "./api.js";
import { fill } from "./dom.js";
import { datasetPage } from "./pages/dataset.js";
import { homePage } from "./pages/home.js";
import { keyPage } from "./pages/key.js";
import { live } from "./parts/live.js";
import { currentRoute } from "./route.js";

const SCOPES = { read: "Read key", write: "Write key" };
const SCROLL_PATIENCE_MS = 3000;

const main = document.querySelector("main");
const [forgetKey, scope] = ["#forget-key", "#scope"].map((id) => document.querySelector(id));
let visit = new AbortController();

/** `page` gets a signal that fires when the reader leaves it. */
function show(page) {
  visit.abort();
  visit = new AbortController();
  forgetKey.hidden = !apiKey.get();
  scope.hidden ||= forgetKey.hidden;
  document.querySelector("dialog")?.close();
  main.replaceChildren(page(visit.signal));
}

function showRoute() {
  const route = currentRoute();
  document.title = route.dataset ? `${route.dataset} · Rankwise` : "Rankwise";
  show((left) => live(async () => {
    await loadAccess();
    if (left.aborted) return null;
    fill(scope, SCOPES[access.scope]).hidden = !SCOPES[access.scope];
    return route.dataset ? datasetPage(route, left) : homePage(left);
  }));
}

/** The page grows as its parts load, so the place that Back returns to may not exist at first. */
function scrollWhenTallEnough(top) {
  const growth = new ResizeObserver(() => {
    scrollTo(0, top);
    if (scrollY >= top - 1) growth.disconnect();
  });
  growth.observe(main);
  setTimeout(() => growth.disconnect(), SCROLL_PATIENCE_MS);
}

onKeyNeeded((refused) => {
  show(() => keyPage(refused, showRoute));
  main.querySelector("input").focus();
});
forgetKey.addEventListener("click", () => {
  apiKey.forget();
  showRoute();
});
history.scrollRestoration = "manual";
addEventListener("click", ({ target }) => target.closest("a") && history.replaceState({ top: scrollY }, ""));
addEventListener("hashchange", () => {
  showRoute();
  main.focus({ preventScroll: true });
  scrollWhenTallEnough(history.state?.top ?? 0);
});
showRoute();
