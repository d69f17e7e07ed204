const BUSY_MS = 700;
const IDLE_MS = 3000;

/** Repeats `refresh` until `left` fires: quickly while `busy()`, and not at all in a background tab. */
export async function poll(refresh, busy, left) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, busy() ? BUSY_MS : IDLE_MS));
    if (left.aborted) return;
    if (!document.hidden) await refresh();
  }
}
