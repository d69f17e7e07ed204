const BUSY_MS = 700;
const IDLE_MS = 3000;

/** Repeats `refresh` until `left` fires: quickly while `busy()`, never in a background tab, and at once on coming back. */
export async function poll(refresh, busy, left) {
  let wake;
  document.addEventListener("visibilitychange", () => wake(), { signal: left });
  for (;;) {
    // A write can make the dataset busy in the middle of an idle wait.
    for (let waited = 0, woken = false; !woken && waited < (busy() ? BUSY_MS : IDLE_MS); waited += BUSY_MS) {
      woken = await new Promise((resolve) => {
        wake = () => resolve(true);
        setTimeout(resolve, BUSY_MS);
      });
    }
    if (left.aborted) return;
    if (!document.hidden) await refresh();
  }
}
