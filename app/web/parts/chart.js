// A chart of figures against rank, drawn at its real size so that its text stays readable.

import { fill, html, svg } from "../dom.js";

const HEIGHT = 270;
const EDGE = { top: 10, right: 12, bottom: 40, left: 42 };

/**
 * `rows` has one entry for each rank from 1. A series is {label, tone, value(row), margin?(row)}, and
 * skips the rows where its value is null. Returns an element whose `mark(rank)` moves the marker.
 */
export function rankChart({ label, rows, series, top, tick, target, onPick }) {
  const drawn = series.filter(({ value }) => rows.some((row) => value(row) != null));
  const picture = svg("svg", { height: HEIGHT, role: "img", "aria-label": label, onclick: pick });
  const marker = svg("g");
  const floor = HEIGHT - EDGE.bottom;
  let right = 0;
  let marked = 1;

  const steps = Math.max(rows.length - 1, 1);
  const x = (rank) => EDGE.left + ((rank - 1) / steps) * (right - EDGE.left);
  const y = (value) => floor - Math.min(Math.max(value / top, 0), 1) * (floor - EDGE.top);
  const points = (value) => rows.filter((row) => value(row) != null).map((row) => `${x(row.rank)},${y(value(row))}`);
  const level = (kind, value) => svg(`line.${kind}`, { x1: EDGE.left, x2: right, y1: y(value), y2: y(value) });

  function pick({ clientX }) {
    const share = (clientX - picture.getBoundingClientRect().left - EDGE.left) / (right - EDGE.left);
    onPick(Math.round(1 + share * steps));
  }

  function curve({ tone, value, margin }) {
    const edge = (sign) => points((row) => value(row) + sign * margin(row));
    return svg(`g.${tone}`,
      margin && svg("polygon.band", { points: [...edge(1), ...edge(-1).reverse()].join(" ") }),
      svg("polyline.curve", { points: points(value).join(" ") }));
  }

  function mark(rank) {
    marked = rank;
    fill(marker,
      svg("line.marker", { x1: x(rank), x2: x(rank), y1: EDGE.top, y2: floor }),
      drawn.map(({ tone, value }) => value(rows[rank - 1]) != null &&
        svg(`circle.${tone}`, { cx: x(rank), cy: y(value(rows[rank - 1])), r: 4.5 })));
  }

  function draw(width) {
    right = width - EDGE.right;
    const ranks = new Set([1, ...ticks(rows.length).filter((rank) => rank && Number.isInteger(rank))]);
    fill(picture,
      ticks(top).map((value) => [
        level("grid", value),
        svg("text.end", { x: EDGE.left - 8, y: y(value) + 4 }, tick(value)),
      ]),
      [...ranks].map((rank) => svg("text", { x: x(rank), y: floor + 18 }, rank)),
      svg("text", { x: (EDGE.left + right) / 2, y: HEIGHT - 3 }, "Rank"),
      target != null && [
        level("target", target),
        svg("text.start", { x: EDGE.left + 6, y: y(target) - 5 }, `Target ${tick(target)}`),
      ],
      drawn.map(curve),
      marker);
    mark(marked);
  }

  const legend = html("ul.legend", drawn.map(({ label, tone }) => html(`li.${tone}`, label)));
  const chart = html("div.chart", picture, legend);
  new ResizeObserver(([{ contentRect }]) => draw(contentRect.width)).observe(chart);
  return Object.assign(chart, { mark });
}

/** About five round values from 0 to `top`. */
function ticks(top) {
  const unit = 10 ** Math.floor(Math.log10(top / 6));
  const step = [1, 2, 5, 10].map((times) => times * unit).find((step) => top / step < 7);
  return Array.from({ length: Math.floor(top / step + 1e-9) + 1 }, (_, place) => place * step);
}
