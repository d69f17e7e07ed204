// The address holds the whole view, as in #dataset=films&tab=lookup&user=7, so any id survives a link.

export const currentRoute = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const href = (route) => `#${new URLSearchParams(route)}`;
