// The address holds the whole view, as in #dataset=films&tab=lookup&user=7, so a link, a reload and Back keep it.

const routeOf = ({ hash }) => Object.fromEntries(new URLSearchParams(hash.slice(1)));

export const currentRoute = () => routeOf(location);

const lastRoutes = new Map();
const tabKey = ({ dataset, tab }) => JSON.stringify([dataset, tab]);
addEventListener("hashchange", ({ oldURL }) => {
  const route = routeOf(new URL(oldURL));
  lastRoutes.set(tabKey(route), route);
});

/** The view of a dataset's tab as the reader left it. */
export const lastRoute = (dataset, tab) => lastRoutes.get(tabKey({ dataset, tab })) ?? { dataset, tab };

/** Empty values are left out. */
export const href = (route) => `#${new URLSearchParams(Object.entries(route).filter(([, value]) => value))}`;

/** Changes part of the address, with no new page and no step in the history. */
export const remember = (changes) => history.replaceState(history.state, "", href({ ...currentRoute(), ...changes }));

export const rememberList = (key, list) => remember({ [key]: list.length ? JSON.stringify(list) : null });

export function rememberedList(key) {
  try {
    return [...JSON.parse(currentRoute()[key])];
  } catch {
    return [];
  }
}

/** Ties a control's value to a `key` of the address. */
export function kept(key, control) {
  const initial = control.value;
  control.value = currentRoute()[key] ?? initial;
  if (!control.value) control.value = initial;
  control.addEventListener(control.type === "range" ? "change" : "input", () =>
    remember({ [key]: control.value === initial ? null : control.value }));
  return control;
}
