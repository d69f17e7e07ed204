import { html } from "../dom.js";

export const itemName = ({ item, title }) => title || item;

/** The entries, in which items that share a title have their ids added to it. */
export function toldApart(entries) {
  const namesakes = Map.groupBy(entries, itemName);
  const isShared = (entry) => entry.title && namesakes.get(entry.title).some(({ item }) => item !== entry.item);
  return entries.map((entry) => (isShared(entry) ? { ...entry, title: `${entry.title} (${entry.item})` } : entry));
}

/** For a search, which may show just one of several items with a title. */
export const idBesideTitle = ({ item, title }) => title && [" ", html("span.hint.id", item)];

export const itemLink = (dataset, entry) =>
  html("a.name", { href: dataset.href({ tab: "lookup", item: entry.item }) }, itemName(entry));

export const userLink = (dataset, user) => html("a.name", { href: dataset.href({ tab: "lookup", user }) }, user);
