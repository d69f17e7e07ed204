// Work that is not saved yet. It outlasts its form, a visit to another page and a reload.

/** A Map that is kept until the browser's tab is closed. Its values must survive JSON. */
export function draftStore(name) {
  const key = `rankwise-drafts ${name}`;
  const drafts = new Map(JSON.parse(sessionStorage.getItem(key)));
  const keep = () => sessionStorage.setItem(key, JSON.stringify([...drafts]));
  addEventListener("pagehide", keep);
  // A phone may drop a hidden page with no further event.
  document.addEventListener("visibilitychange", keep);
  return drafts;
}
