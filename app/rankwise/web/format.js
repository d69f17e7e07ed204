// Figures as people read them. A missing figure is a dash.

const LOCALE = "en";
const orDash = (format) => (value, ...options) => (value == null ? "–" : format(value, ...options));

export const number = orDash((value) => value.toLocaleString(LOCALE, { maximumFractionDigits: 2 }));
export const significant = orDash((value) => value.toLocaleString(LOCALE, value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 }));
export const fixed = orDash((value, digits = 1) => value.toFixed(digits));
export const percent = orDash((share, digits = 1) => `${(100 * share).toFixed(digits)}%`);
export const money = orDash((amount) => amount.toLocaleString(LOCALE, { minimumFractionDigits: 2, maximumFractionDigits: 2 }));
export const milliseconds = orDash((value) => `${value.toLocaleString(LOCALE, { maximumSignificantDigits: 2 })} ms`);
export const day = (date) => new Date(date).toLocaleDateString(LOCALE, { month: "short", day: "numeric", timeZone: "UTC" });
export const dateAndTime = (date) =>
  `${new Date(date).toLocaleString(LOCALE, { dateStyle: "medium", timeStyle: "short", hourCycle: "h23", timeZone: "UTC" })} UTC`;
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log10(size || 1) / 3), 3);
  return `${Number((size / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB"][power]}`;
}

/** A length of time in its largest whole unit, or null if it is under a minute. */
function roughly(milliseconds) {
  const seconds = milliseconds / 1000;
  const units = Object.entries({ day: 86400, hour: 3600, minute: 60 });
  const [unit, length] = units.find(([, length]) => seconds >= length) ?? [];
  return unit ? counted(Math.floor(seconds / length), unit) : null;
}

export function ago(moment) {
  const past = roughly(Date.now() - new Date(moment));
  return past ? `${past} ago` : "just now";
}

export function until(moment) {
  const left = roughly(new Date(moment) - Date.now());
  return left ? `in ${left}` : "shortly";
}
