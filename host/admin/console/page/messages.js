// The messages that wait or are stuck, and the failures behind them.

import { retryNow, skip } from "./actions.js";
import { Latest, pathOf } from "./api.js";
import { h, redraw } from "./dom.js";
import { count, date, printable, relative } from "./format.js";
import { badge, callout, card, clipped, empty, moment, table } from "./widgets.js";

/** @import { Message, Messages, Pipeline } from "./answers.js" */
/** @import { Column } from "./widgets.js" */

const FIRST_FEW = 8;

export class HeldMessages {
  /** @type {Latest<Messages>} */
  #held = new Latest();
  #showsAll = false;

  /** @param {string} pipeline */
  constructor(pipeline) {
    this.pipeline = pipeline;
  }

  poll() {
    if (!this.#held.isLoading) void this.#held.load(pathOf(this.pipeline, "messages"));
  }

  /**
   * @param {Pipeline} pipeline
   * @param {number} now
   */
  view(pipeline, now) {
    const { answer, error } = this.#held;
    if (error) return [callout("warn", [`Cannot list the waiting messages: ${error}`])];
    if (!answer) return [];
    const skipAll = h("button", { onclick: () => skip(this.pipeline) }, "Skip all…");
    const elsewhere =
      pipeline.retry_mode === "topic"
        ? "Copies on retry topics are listed once they are nearly due."
        : "A message that is to be retried, or is deferred, shows here with its reason.";
    return [
      answer.stuck.length > 0 &&
        card("Stuck messages", skipAll, this.#list(answer.stuck, pipeline.stuck, now)),
      card(
        "Waiting messages",
        null,
        answer.waiting.length
          ? this.#list(answer.waiting, pipeline.waiting, now)
          : empty("check", "Nothing is waiting", elsewhere),
      ),
    ];
  }

  /**
   * @param {Message[]} messages
   * @param {number} total
   * @param {number} now
   */
  #list(messages, total, now) {
    const shown = this.#showsAll ? messages : messages.slice(0, FIRST_FEW);
    const toggle = () => {
      this.#showsAll = !this.#showsAll;
      redraw();
    };
    const footer = h(
      "footer.row",
      {},
      `The first ${count(shown.length)} of ${count(Math.max(total, messages.length))}`,
      h("button.plain.push", { onclick: toggle }, this.#showsAll ? "Show fewer" : "Show more"),
    );
    return [
      table(shown, (it) => it.id, columns(this.pipeline, now)),
      messages.length > FIRST_FEW && footer,
    ];
  }
}

/**
 * @param {string} pipeline
 * @param {number} now
 * @returns {Column<Message>[]}
 */
function columns(pipeline, now) {
  const buttons = (/** @type {Message} */ { id, stuck }) => [
    h("button", { "aria-label": `Retry ${id}`, onclick: () => retryNow(pipeline, id) }, "Retry"),
    stuck &&
      h("button", { "aria-label": `Skip ${id}`, onclick: () => skip(pipeline, id) }, "Skip…"),
  ];
  return [
    {
      title: "Message",
      width: "quarter",
      cell: (it) => [
        it.key === null ? h("span.muted", {}, "no key") : clipped(it.key),
        clipped(it.id, "small"),
      ],
    },
    { title: "Why", cell: why },
    { title: "Attempts", width: "slim", isNumber: true, cell: (it) => count(it.attempts) },
    {
      title: "Next try",
      width: "medium",
      isNumber: true,
      cell: (it) =>
        it.next_at > now
          ? h("span", { title: date(it.next_at) }, relative(it.next_at, now))
          : "due",
    },
    { title: "Actions", width: "buttons", cell: (it) => h("div.row", {}, buttons(it)) },
  ];
}

/** @param {Message} message */
function why({ state, failure, stuck }) {
  if (stuck) {
    const cause = failure && clipped(`after ${failure.kind}: ${failure.reason}`, "small");
    return [reason(badge("bad", stuck.plugin), stuck.reason), cause];
  }
  if (failure) return reason(badge("warn", failure.kind), failure.reason);
  return state === "deferred"
    ? reason(badge("accent", "deferred"), "a filter put it off")
    : h("span.muted", {}, "It failed before a restart, or on another host.");
}

/**
 * @param {Element} label
 * @param {string} text
 */
function reason(label, text) {
  return h("p.reason", { title: printable(text) }, label, " ", h("bdi", {}, printable(text)));
}

/**
 * @param {Pipeline} pipeline
 * @param {number} now
 */
export function failures(pipeline, now) {
  if (!pipeline.failures.length) return null;
  const byCount = pipeline.failures.toSorted((one, other) => other.count - one.count);
  const list = table(byCount, (it) => it.kind, [
    {
      title: "Kind, and its latest reason",
      cell: (it) => reason(badge("warn", it.kind), it.reason),
    },
    { title: "Latest message", width: "quarter", cell: (it) => clipped(it.id, "span.muted") },
    { title: "Times", width: "slim", isNumber: true, cell: (it) => count(it.count) },
    { title: "Last", width: "medium", isNumber: true, cell: (it) => moment(it.at, now) },
  ]);
  return card("Failures", null, list);
}
