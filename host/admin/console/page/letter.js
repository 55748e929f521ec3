// One dead letter, whole.

import { h } from "./dom.js";
import { count, date, printable } from "./format.js";
import { laidOut } from "./json.js";
import { badge, clipped, facts } from "./widgets.js";

/** @import { Letter } from "./answers.js" */
/** @import { Child } from "./dom.js" */

/** @param {Letter} letter */
export function keyOf({ key, key_base64 }) {
  if (key_base64) return clipped(`${key_base64} (base64)`);
  return key ? clipped(key) : h("span.muted", {}, key === "" ? "empty key" : "no key");
}

/**
 * @param {Letter} letter
 * @param {Child} buttons
 */
export function letterView(letter, buttons) {
  const { topic, partition, offset, message_id, backtrace, headers } = letter;
  const origin = message_id
    ? `${topic}@${message_id}`
    : `${topic}/${partition ?? "?"}@${offset ?? "?"}`;
  const state = letter.state !== "open" && badge("good", letter.state);
  const scrolls = { tabindex: 0 };
  return h(
    "article.letter",
    { "data-key": letter.letter },
    h("div.row", {}, h("h3", {}, clipped(letter.letter)), state, h("div.row.push", {}, buttons)),
    facts([
      ["Failure", [badge("bad", letter.kind), " ", h("bdi", {}, printable(letter.reason))]],
      ["Key", keyOf(letter)],
      ["From", topic && printable(origin)],
      ["Attempts", letter.attempts !== null && count(letter.attempts)],
      ["Written", date(letter.written)],
      ["Group", letter.group === null && "none is named"],
    ]),
    h("h3", {}, "Value"),
    h("pre", scrolls, content(letter, laidOut)),
    headers.length > 0 && [
      h("h3", {}, "Headers"),
      facts(
        headers.map((header) => [printable(header.name), content(header, printable)]),
        "dl.facts.headers",
      ),
    ],
    backtrace && [h("h3", {}, "Backtrace"), h("pre", scrolls, printable(backtrace))],
    letter.cut &&
      h("small", {}, "Long parts are cut short here. `reprise dlt show` prints them whole."),
  );
}

/**
 * @param {{ value?: string | null, value_base64?: string }} part
 * @param {(text: string) => Child} shown
 */
function content({ value, value_base64 }, shown) {
  if (value_base64) return [h("i.muted", {}, "base64 "), value_base64];
  return value ? shown(value) : h("i.muted", {}, value === "" ? "empty" : "null");
}
