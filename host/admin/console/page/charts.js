// Throughput and lag over time.

import { h, redraw } from "./dom.js";
import { brief, clock, count, rate } from "./format.js";
import { card } from "./widgets.js";

/** @import { Point } from "./history.js" */
/** @import { Tone } from "./widgets.js" */
/** @typedef {{ name: string, tone: Tone, value: (point: Point) => number | null }} Series */
/** @typedef {{ from: number, to: number, top: number }} Scale */

/** The side of the square that is drawn on, and then stretched. */
const SIDE = 1000;
const SHORTEST_MS = 60_000;

/** @type {Series} */
const HANDLED = { name: "Handled", tone: "good", value: (it) => it.rates?.handled ?? null };
/** @type {Series[]} */
const THROUGHPUT = [
  HANDLED,
  { name: "Failed", tone: "warn", value: (it) => it.rates?.failed ?? null },
  { name: "Given up", tone: "bad", value: (it) => it.rates?.given_up ?? null },
];
/** @type {Series[]} */
const BACKLOG = [
  { name: "Lag", tone: "accent", value: (it) => it.lag },
  { name: "Waiting", tone: "warn", value: (it) => it.waiting },
  { name: "Stuck", tone: "bad", value: (it) => it.stuck },
];

/**
 * How far across the charts the pointer is, from 0 to 1.
 * @type {number | null}
 */
let pointer = null;

/**
 * @param {Point[]} points
 * @param {number[]} swaps Their times.
 */
export function charts(points, swaps = []) {
  return h(
    "div.pair",
    { "data-key": "charts" },
    chart("Throughput", THROUGHPUT, rate, points, swaps),
    chart("Lag", BACKLOG, count, points, swaps),
  );
}

/** @param {Point[]} points */
export function sparkline(points) {
  const now = points.at(-1)?.at ?? 0;
  const recent = points.slice(points.findLastIndex(({ at }) => at < now - SHORTEST_MS) + 1);
  return canvas("svg.sparkline", { "aria-hidden": "true" }, [
    curve(HANDLED, recent, scaleOf([HANDLED], recent), { isFilled: true }),
  ]);
}

/**
 * @param {string} title
 * @param {Series[]} series
 * @param {(value: number | null) => string} shown
 * @param {Point[]} points
 * @param {number[]} swaps
 */
function chart(title, series, shown, points, swaps) {
  const scale = scaleOf(series, points);
  const timeAt = (/** @type {number} */ share) => scale.from + share * (scale.to - scale.from);
  const pointedTime = pointer === null ? null : timeAt(pointer);
  const pointed = pointedTime === null ? null : points.find(({ at }) => at >= pointedTime);
  const current = pointed ?? points.at(-1);

  const legend = series.map(({ name, tone, value }) =>
    h("li", {}, h(`span.dot.${tone}`), name, h("b", {}, shown(current ? value(current) : null))),
  );
  const upright = (/** @type {number} */ at) => `M${x(at, scale)} 0V${SIDE}`;
  const shownSwaps = swaps.filter((at) => at > scale.from && at <= scale.to);
  const captions = shownSwaps.map((at) =>
    h("text", { x: `${(x(at, scale) / SIDE) * 100}%`, y: -4 }, "swap"),
  );
  const drawing = canvas(
    "svg",
    {
      role: "img",
      "aria-label": `${title} since ${clock(scale.from)}`,
      tabindex: 0,
      onpointermove: followPointer,
      onpointerleave: forgetPointer,
      onkeydown: followKeys,
    },
    [
      h("path.rule", { d: [0, SIDE / 2, SIDE].map((y) => `M0 ${y}H${SIDE}`).join("") }),
      h("path.swap", { d: shownSwaps.map(upright).join("") }),
      ...series.map((it, index) => curve(it, points, scale, { isFilled: index === 0 })).reverse(),
      h("path.cursor", { d: pointed ? upright(pointed.at) : "" }),
      ...series.map((it) => h(`path.point.${it.tone}`, { d: current && dot(it, current, scale) })),
    ],
  );
  const amounts = [1, 0.5, 0].map((share) => h("span", {}, brief(scale.top * share)));
  const times = [0, 0.5, 1].map((share) => h("span", {}, clock(timeAt(share))));
  return card(
    title,
    h("ul.row.legend", {}, pointed && h("li", {}, clock(pointed.at)), legend),
    h(
      "div.plot",
      {},
      h("div.amounts", {}, amounts),
      drawing,
      h("svg.captions", {}, captions),
      h("div.times", {}, times),
    ),
  );
}

/**
 * @param {string} selector
 * @param {import("./dom.js").Attributes} attributes
 * @param {(Element | Element[])[]} shapes
 */
function canvas(selector, attributes, shapes) {
  const stretched = { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none" };
  return h(selector, { ...stretched, ...attributes }, ...shapes);
}

/**
 * @param {Series[]} series
 * @param {Point[]} points
 * @returns {Scale}
 */
function scaleOf(series, points) {
  const to = points.at(-1)?.at ?? 0;
  const most = Math.max(2, ...series.flatMap(({ value }) => points.map((it) => value(it) ?? 0)));
  const power = 10 ** Math.floor(Math.log10(most));
  // Half of it is marked too, and should be whole.
  const steps = power > 1 ? [1, 1.2, 1.6, 2, 3, 4, 6, 8] : [2, 4, 6, 8];
  const round = steps.find((step) => step * power >= most) ?? 10;
  return { from: Math.min(points[0]?.at ?? to, to - SHORTEST_MS), to, top: round * power };
}

/**
 * @param {Series} series
 * @param {Point[]} points
 * @param {Scale} scale
 * @param {{ isFilled: boolean }} options
 */
function curve({ tone, value }, points, scale, { isFilled }) {
  /** @type {[number, number][][]} */
  const runs = [[]];
  for (const point of points) {
    const amount = value(point);
    if (amount === null || !point.rates) runs.push([]);
    if (amount !== null) runs.at(-1)?.push([x(point.at, scale), y(amount, scale)]);
  }
  const lines = runs.filter((run) => run.length > 1);
  const line = (/** @type {[number, number][]} */ run) => `M${run.join(" ")}`;
  const areas = lines.map((run) => `${line(run)}V${SIDE}H${run[0]?.[0] ?? 0}z`);
  return [
    h(`path.area.${tone}`, { d: isFilled && areas.join("") }),
    h(`path.curve.${tone}`, { d: lines.map(line).join("") }),
  ];
}

/**
 * A line of no length, which stays round however the drawing is stretched.
 * @param {Series} series
 * @param {Point} point
 * @param {Scale} scale
 */
function dot({ value }, point, scale) {
  const amount = value(point);
  return amount ? `M${x(point.at, scale)} ${y(amount, scale)}h0` : "";
}

/**
 * @param {number} at
 * @param {Scale} scale
 */
function x(at, { from, to }) {
  return Math.round(((at - from) / (to - from)) * SIDE);
}

/**
 * @param {number} amount
 * @param {Scale} scale
 */
function y(amount, { top }) {
  return Math.round((1 - amount / top) * SIDE);
}

/** @param {PointerEvent & { currentTarget: Element }} event */
function followPointer({ clientX, currentTarget }) {
  const { left, width } = currentTarget.getBoundingClientRect();
  pointer = (clientX - left) / width;
  redraw();
}

/** @param {KeyboardEvent} event */
function followKeys({ key }) {
  const step = { ArrowLeft: -0.02, ArrowRight: 0.02 }[key];
  pointer = step ? Math.min(Math.max((pointer ?? 1) + step, 0), 1) : null;
  redraw();
}

function forgetPointer() {
  pointer = null;
  redraw();
}
