// All the pipelines of the host, those in trouble first.

import { reload } from "./actions.js";
import { charts, sparkline } from "./charts.js";
import { h, redraw } from "./dom.js";
import { count, plural, rate } from "./format.js";
import { healthOf, urgency } from "./health.js";
import { historyOf, total } from "./history.js";
import { linkTo } from "./route.js";
import { badge, card, clipped, empty, icon, table } from "./widgets.js";

/** @import { Pipeline, Status } from "./answers.js" */
/** @import { Column, Tone } from "./widgets.js" */

let search = "";

/** @type {Column<Pipeline>[]} */
const COLUMNS = [
  {
    title: "Pipeline",
    width: "third",
    cell: (it) => [
      h("a.stretch.clip", { href: linkTo(it.name) }, it.name),
      clipped(it.holds[0]?.text ?? way(it), "small"),
    ],
  },
  { title: "State", width: "medium", cell: (it) => badge(healthOf(it).tone, healthOf(it).label) },
  { title: "Last minute", cell: (it) => sparkline(historyOf(it.name).points) },
  numbers("Handled", (it) => rate(historyOf(it.name).rate("handled"))),
  numbers("Failed", (it) => toned("warn", historyOf(it.name).rate("failed"), rate)),
  numbers("Lag", (it) => count(it.lag)),
  numbers("Waiting", (it) => toned("warn", it.waiting, count)),
];

/** @param {Status} status */
export function overview({ pipelines, phase }) {
  const troubled = pipelines.filter(urgency).length;
  const verdict = troubled
    ? badge(pipelines.some((it) => urgency(it) > 1) ? "bad" : "warn", `${troubled} held back`)
    : pipelines.length > 0 && badge("good", "Nothing is held back");
  const heading = h(
    "header.row.heading",
    {},
    h("h1", { tabindex: -1 }, "Overview"),
    verdict,
    h("button.push", { onclick: reload }, icon("swap"), "Reload files"),
  );
  if (!pipelines.length) {
    const why = phase === "starting" ? "The host is loading plugins and checking topics." : "";
    return [heading, card("Pipelines", null, empty("clock", "No pipeline is running", why))];
  }
  return [heading, figures(), charts(total.points), list(pipelines)];
}

function figures() {
  const latest = total.points.at(-1);
  /** @type {[string, Element | string][]} */
  const all = [
    ["Handled", rate(total.rate("handled"))],
    ["Failed", toned("warn", total.rate("failed"), rate)],
    ["Lag", count(latest?.lag ?? null)],
    ["Waiting", toned("warn", latest?.waiting ?? null, count)],
    ["Stuck", toned("bad", latest?.stuck ?? null, count)],
  ];
  const figure = (/** @type {[string, Element | string]} */ [name, value]) =>
    h("div.card", {}, h("dt", {}, name), h("dd", {}, value));
  return h("dl.figures", {}, all.map(figure));
}

/** @param {Pipeline[]} pipelines */
function list(pipelines) {
  const sought = search.trim().toLowerCase();
  const found = pipelines
    .filter((it) => `${it.name} ${way(it)} ${it.group}`.toLowerCase().includes(sought))
    .sort((one, other) => urgency(other) - urgency(one));
  const box = h("input", {
    id: "search",
    type: "search",
    value: search,
    placeholder: "Find a pipeline (press /)",
    "aria-label": "Find a pipeline by its name, topic or group",
    oninput: (/** @type {{ target: HTMLInputElement }} */ { target }) => {
      search = target.value;
      redraw();
    },
    onkeydown: (/** @type {KeyboardEvent} */ { key }) => {
      if (key === "Enter" && found[0]) location.hash = linkTo(found[0].name);
    },
  });
  const none = `None of ${plural(pipelines.length, "pipeline")} has that in its name, topics or group.`;
  return card(
    "Pipelines",
    box,
    found.length ? table(found, (it) => it.name, COLUMNS) : empty("search", "Nothing found", none),
  );
}

/** @param {Pipeline} pipeline */
function way({ topics, plugins, output }) {
  const sources = topics.filter((it) => it.role === "source").map((it) => it.name);
  const handler = plugins.find((it) => it.hook === "handler");
  return [sources.join(", "), handler?.name, output?.topic].filter(Boolean).join(" → ");
}

/**
 * @param {string} title
 * @param {Column<Pipeline>["cell"]} cell
 * @returns {Column<Pipeline>}
 */
function numbers(title, cell) {
  return { title, cell, width: "slim", isNumber: true };
}

/**
 * Coloured unless there is none of it.
 * @param {Tone} tone
 * @param {number | null} amount
 * @param {(amount: number | null) => string} shown
 */
function toned(tone, amount, shown) {
  return h(amount ? `span.toned.${tone}` : "span", {}, shown(amount));
}
