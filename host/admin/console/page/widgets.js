// The parts that several views use.

import { byId, h } from "./dom.js";
import { date, printable, relative } from "./format.js";

/** @import { Attributes, Child } from "./dom.js" */
/** @typedef {"accent" | "good" | "warn" | "bad" | "quiet"} Tone */

const NOTICE_MS = 6000;

/** Paths on a square of 16. */
const ICONS = {
  alert: "M8 2 1.5 13.5h13zM8 6.5v3M8 11.5v.01",
  back: "M10 3 5 8l5 5",
  check: "M3 8.5l3.5 3.5L13 4.5",
  clock: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M8 5v3l2 1.5",
  close: "M4 4l8 8M12 4l-8 8",
  filter: "M2 3h12L9.5 8.5V13l-3-1.5v-3z",
  grid: "M2.5 2.5h4v4h-4zM9.5 2.5h4v4h-4zM2.5 9.5h4v4h-4zM9.5 9.5h4v4h-4z",
  handler: "M8 1.5l5.5 3.2v6.6L8 14.5l-5.5-3.2V4.7zM2.5 4.7 8 8l5.5-3.3M8 8v6.5",
  letter: "M2 3.5h12v9H2zM2 4.5 8 9l6-4.5",
  output: "M14 2 2 6.5l5 2.5 2.5 5zM14 2 7 9",
  pause: "M5.5 3v10M10.5 3v10",
  play: "M4.5 3v10L13 8z",
  retry: "M13.5 8a5.5 5.5 0 1 1-2-4.2L13.5 5.5M13.5 2v3.5H10",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.5 10.5 14 14",
  swap: "M2.5 5h11L11 2.5M13.5 11h-11L5 13.5",
  theme: "M13.5 9.5A6 6 0 1 1 6.5 2.5a5 5 0 0 0 7 7",
  topic: "M2.5 4h11M2.5 8h11M2.5 12h7",
};

/** @typedef {keyof typeof ICONS} Icon */

/** @param {Icon} name */
export function icon(name) {
  return h(
    "svg.icon",
    { viewBox: "0 0 16 16", "aria-hidden": "true" },
    h("path", { d: ICONS[name] }),
  );
}

/**
 * Other people's text, on one line. The whole of it is the tooltip.
 * @param {string} text
 * @param {string} selector
 */
export function clipped(text, selector = "span") {
  return h(`${selector}.clip`, { title: printable(text) }, printable(text));
}

/**
 * @param {Tone} tone
 * @param {string} text
 */
export function badge(tone, text) {
  return h(`span.badge.${tone}`, {}, h("span.dot"), clipped(text));
}

/**
 * A time in the past, which may yet be later than the last status.
 * @param {number} time
 * @param {number} now
 */
export function moment(time, now) {
  return h("span", { title: date(time) }, relative(Math.min(time, now), now));
}

/**
 * @param {Tone} tone
 * @param {string[]} sentences
 * @param {Attributes} attributes
 */
export function callout(tone, sentences, attributes = {}) {
  const paragraphs = sentences.map((sentence) => h("p", {}, printable(sentence)));
  const sign = icon(tone === "good" ? "check" : "alert");
  return h(`div.callout.${tone}`, attributes, sign, h("div", {}, paragraphs));
}

/**
 * @param {string} title
 * @param {Child} beside What shares the title's line.
 * @param {Child[]} body
 */
export function card(title, beside, ...body) {
  const header = h("header.row", {}, h("h2", {}, title), h("div.row.push", {}, beside));
  return h("section.card", { "data-key": title, "aria-label": title }, header, ...body);
}

/**
 * @param {Icon} sign
 * @param {string} title
 * @param {string} explanation
 */
export function empty(sign, title, explanation) {
  return h(
    "div.empty",
    {},
    icon(sign),
    h("h3", {}, title),
    h("p.muted", {}, printable(explanation)),
  );
}

/**
 * @param {[string, Child][]} pairs Those with nothing to say are left out.
 * @param {string} selector
 */
export function facts(pairs, selector = "dl.facts") {
  const entries = pairs.filter(([, value]) => value);
  return h(
    selector,
    {},
    entries.flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {"slim" | "medium" | "quarter" | "third" | "buttons"} [width] Without one, it shares what is left.
 * @property {boolean} [isNumber]
 */

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} key
 * @param {Column<Row>[]} columns
 */
export function table(rows, key, columns) {
  const heads = columns.map(({ title, width, isNumber }) =>
    h(isNumber ? "th.number" : "th", { scope: "col", class: width }, title),
  );
  const cells = (/** @type {Row} */ row) =>
    columns.map(({ title, cell, width, isNumber }) => {
      const isSmall = width === "slim" || width === "medium";
      return h(
        isNumber ? "td.number" : "td",
        { class: width === "buttons" && width, "data-label": isSmall && title },
        cell(row),
      );
    });
  const body = rows.map((row) => h("tr", { "data-key": key(row) }, cells(row)));
  return h("table", {}, h("thead", {}, h("tr", {}, heads)), h("tbody", {}, body));
}

/**
 * Asks before something that cannot be undone. Gives the form's fields, or null for no.
 * @param {{ title: string, verb: string, tone: Tone }} question
 * @param {Child[]} body
 * @returns {Promise<FormData | null>}
 */
export function confirm({ title, verb, tone }, ...body) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("question"));
  const cancel = () => {
    dialog.close();
  };
  const buttons = h(
    "div.row.push",
    {},
    h("button", { type: "button", onclick: cancel }, "Cancel"),
    h(`button.primary.${tone}`, { value: "yes" }, verb),
  );
  const form = h(
    "form",
    { method: "dialog" },
    h("h2", { id: "question-title" }, printable(title)),
    ...body,
    buttons,
  );
  dialog.replaceChildren(form);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      resolve(dialog.returnValue ? new FormData(/** @type {HTMLFormElement} */ (form)) : null);
    };
  });
}

/**
 * Says how an action went, until the next one does.
 * @param {Tone} tone
 * @param {string} sentence
 * @param {{ lasts?: boolean }} options One that lasts must be dismissed.
 */
export function notify(tone, sentence, { lasts = false } = {}) {
  const notice = callout(tone, [sentence]);
  const dismiss = () => {
    notice.remove();
  };
  notice.append(h("button.plain", { "aria-label": "Dismiss", onclick: dismiss }, icon("close")));
  byId("notices").replaceChildren(notice);
  if (!lasts) setTimeout(dismiss, NOTICE_MS);
}
