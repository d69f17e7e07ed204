// Small figures that sit in a row of a list.

import { html, svg } from "../dom.js";
import { fixed } from "../format.js";

const along = (share) => `${100 * Math.min(Math.max(share, 0), 1)}%`;
const stretch = (kind, from, to) => svg(`line.${kind}`, { x1: along(from), x2: along(to), y1: 6, y2: 6 });
const track = (...marks) => svg("svg.bar", { "aria-hidden": "true" }, stretch("track", 0, 1), marks);

export const shareBar = (share, text) => html("span.figure", track(stretch("filled", 0, share)), text);

/** A predicted rating, with its interval if it has one. The picture needs a scale to be drawn on. */
export function predictionBar({ rating, low, high }, scale) {
  const share = (value) => (value - scale[0]) / (scale[1] - scale[0]);
  const picture = () =>
    track(stretch("interval", share(low), share(high)), svg("circle", { cx: along(share(rating)), cy: 6, r: 4.5 }));
  return html("span.figure",
    low != null && scale && picture(),
    html("strong", fixed(rating)),
    low != null && html("span.hint", `${fixed(low)}–${fixed(high)}`));
}
