import { html } from "../dom.js";

export const itemName = ({ item, title }) => title || item;

export const itemLink = (dataset, entry) =>
  html("a.name", { href: dataset.href({ tab: "lookup", item: entry.item }) }, itemName(entry));

export const userLink = (dataset, user) => html("a.name", { href: dataset.href({ tab: "lookup", user }) }, user);
