// A line chart, drawn at its real size so that its text stays readable.

import { fill, html, svg } from "../dom.js";

const HEIGHT = 270;
const EDGE = { top: 10, right: 12, bottom: 40, left: 42 };
const PIXELS_PER_TICK = 64;

/**
 * `rows` has one entry for each position from 1, which `axis.name` puts into words. A series is {label, tone,
 * value(row), margin?(row)}, and skips the rows where its value is null. Returns an element whose
 * `mark(position)` moves the marker. A `divider`, {position, text}, is a labelled line across the chart.
 */
export function lineChart({ label, axis, rows, series, top, tick, target, divider, onPick }) {
  const drawn = series.filter(({ value }) => rows.some((row) => value(row) != null));
  const picture = svg("svg", { height: HEIGHT, role: "img", "aria-label": label, onclick: pick });
  const marker = svg("g");
  const floor = HEIGHT - EDGE.bottom;
  let right = 0;
  let marked = 1;

  const steps = rows.length - 1;
  const x = (position) => EDGE.left + (steps ? (position - 1) / steps : 0.5) * (right - EDGE.left);
  const y = (value) => floor - Math.min(Math.max(value / top, 0), 1) * (floor - EDGE.top);
  const points = (value) => rows.flatMap((row, index) => (value(row) == null ? [] : `${x(index + 1)},${y(value(row))}`));
  const level = (kind, value) => svg(`line.${kind}`, { x1: EDGE.left, x2: right, y1: y(value), y2: y(value) });

  function pick({ clientX }) {
    const share = (clientX - picture.getBoundingClientRect().left - EDGE.left) / (right - EDGE.left);
    onPick(1 + Math.round(Math.min(Math.max(share, 0), 1) * steps));
  }

  function curve({ tone, value, margin }) {
    const edge = (sign) => points((row) => value(row) + sign * margin(row));
    return svg(`g.${tone}`,
      margin && svg("polygon.band", { points: [...edge(1), ...edge(-1).reverse()].join(" ") }),
      svg("polyline.curve", { points: points(value).join(" ") }));
  }

  function dividerLine({ position, text }) {
    const at = x(position);
    const isOnTheRight = at > (EDGE.left + right) / 2;
    return [
      svg("line.divider", { x1: at, x2: at, y1: EDGE.top, y2: floor }),
      svg(`text.line-name.${isOnTheRight ? "end" : "start"}`, { x: isOnTheRight ? at - 6 : at + 6, y: EDGE.top + 10 }, text),
    ];
  }

  function mark(position) {
    marked = position;
    fill(marker,
      svg("line.marker", { x1: x(position), x2: x(position), y1: EDGE.top, y2: floor }),
      drawn.map(({ tone, value }) => value(rows[position - 1]) != null &&
        svg(`circle.${tone}`, { cx: x(position), cy: y(value(rows[position - 1])), r: 4.5 })));
  }

  function draw(width) {
    right = width - EDGE.right;
    const isClearOfFirst = (at) => at > 1 && x(at) - x(1) > PIXELS_PER_TICK * 0.7;
    const named = ticks(rows.length, (right - EDGE.left) / PIXELS_PER_TICK).filter(Number.isInteger).filter(isClearOfFirst);
    fill(picture,
      ticks(top).map((value) => [
        level("grid", value),
        svg("text.end", { x: EDGE.left - 8, y: y(value) + 4 }, tick(value)),
      ]),
      [1, ...named].map((at) => svg("text", { x: x(at), y: floor + 18 }, axis.name(at))),
      svg("text", { x: (EDGE.left + right) / 2, y: HEIGHT - 3 }, axis.title),
      drawn.map(curve),
      marker,
      // These come last, so that no line strikes through their words.
      target != null && [
        level("target", target),
        svg("text.line-name.start", { x: EDGE.left + 6, y: y(target) - 5 }, `Target ${tick(target)}`),
      ],
      divider && dividerLine(divider));
    mark(marked);
  }

  const legend = html("ul.legend", drawn.map(({ label, tone }) => html(`li.${tone}`, label)));
  const chart = html("div.chart", picture, legend);
  new ResizeObserver(([{ contentRect }]) => contentRect.width > EDGE.left + EDGE.right && draw(contentRect.width)).observe(chart);
  return Object.assign(chart, { mark });
}

/** Round values from 0 to `top`, in no more than `most` steps. */
function ticks(top, most = 6.5) {
  const unit = 10 ** Math.floor(Math.log10(top / most));
  const step = [1, 2, 5, 10].map((times) => times * unit).find((step) => top / step <= most + 1e-9);
  return Array.from({ length: Math.floor(top / step + 1e-9) + 1 }, (_, place) => place * step);
}
