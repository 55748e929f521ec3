// Replaying and resolving dead letters, and how a replay is getting on.

import { act } from "./actions.js";
import { Latest, pathOf } from "./api.js";
import { h } from "./dom.js";
import { count, duration, plural, relative } from "./format.js";
import { badge, callout, card, confirm, icon, notify } from "./widgets.js";

/** @import { Filter, Replay } from "./answers.js" */
/** @import { Tone } from "./widgets.js" */
/** @typedef {{ filter: Filter, open: number, ungrouped: boolean }} Selection */

export class Replays {
  /** @type {Latest<{ replay: Replay | null }>} */
  #last = new Latest();
  #isRunning = false;
  #onChange;

  /**
   * @param {string} pipeline
   * @param {() => void} onChange Called once letters have been replayed or resolved.
   */
  constructor(pipeline, onChange) {
    this.pipeline = pipeline;
    this.#onChange = onChange;
  }

  poll() {
    if (!this.#last.isLoading) void this.#look();
  }

  /**
   * @param {string} which
   * @param {Selection} selection
   */
  buttons(which, selection) {
    const disabled = this.#isRunning;
    return [
      h(
        "button",
        { disabled, onclick: () => this.#resolve(selection) },
        icon("check"),
        `Resolve ${which}…`,
      ),
      h(
        "button.accent",
        { disabled, onclick: () => this.#replay(selection) },
        icon("retry"),
        `Replay ${which}…`,
      ),
    ];
  }

  /** @param {number} now */
  view(now) {
    const replay = this.#last.answer?.replay;
    if (!replay) return null;
    const { started, ended, summary } = replay;
    const { matched, handled, failed_again, left } = summary;
    const [tone, verdict] = verdictOn(replay);
    const stop = () => act("stop the replay", pathOf(this.pipeline, "letters/replay/stop"));
    const figures = Object.entries({
      Letters: matched,
      Handled: handled,
      "Failed again": failed_again,
      Left: left,
    });
    const trouble = replay.error ?? summary.ended_early;
    const time =
      ended === null
        ? duration(now - started)
        : `took ${duration(ended - started)}, ${relative(Math.min(ended, now), now)}`;
    return card(
      "Replay",
      [
        h("span.muted", {}, time),
        badge(tone, verdict),
        ended === null && h("button", { onclick: stop }, "Stop"),
      ],
      h(
        "div.replay",
        {},
        h(`progress.${tone}`, {
          "aria-label": "Letters done",
          max: matched || 1,
          value: handled + failed_again,
        }),
        h(
          "dl.row",
          {},
          figures.map(([name, amount]) =>
            h("div", {}, h("dt", {}, name), h("dd", {}, count(amount))),
          ),
        ),
        trouble && callout(tone, [trouble]),
      ),
    );
  }

  async #look() {
    await this.#last.load(pathOf(this.pipeline, "letters/replay"));
    const wasRunning = this.#isRunning;
    this.#isRunning = this.#last.answer?.replay?.ended === null;
    if (wasRunning && !this.#isRunning) this.#onChange();
  }

  /** @param {Selection} selection */
  async #replay({ filter, open, ungrouped }) {
    const effect = `They run through the handler of ${this.pipeline} with a fresh count, past its filters. One that fails again becomes one new letter.`;
    const rate = h("input", {
      name: "rate",
      type: "number",
      min: 1,
      max: 1e7,
      placeholder: "the pipeline’s own rate",
    });
    const answers = await confirm(
      { title: `Replay ${plural(open, "dead letter")}?`, verb: "Replay", tone: "accent" },
      h("p", {}, effect),
      open > 1 && h("label.field", {}, "Handler calls a second", rate),
      ungrouped &&
        h(
          "label.row",
          {},
          h("input", { name: "ungrouped", type: "checkbox" }),
          "Also letters that name no group",
        ),
    );
    if (!answers) return;
    const perSecond = Number(answers.get("rate"));
    const body = {
      filter,
      rate: perSecond ? `${perSecond}/s` : undefined,
      ungrouped: answers.has("ungrouped"),
    };
    if (!(await act("replay", pathOf(this.pipeline, "letters/replay"), body))) return;
    this.#isRunning = true;
    scrollTo({ top: 0 });
    await this.#look();
  }

  /** @param {Selection} selection */
  async #resolve({ filter, open }) {
    const title = `Resolve ${plural(open, "dead letter")}?`;
    const effect =
      "This marks them as dealt with in some other way. No replay will take them, and it cannot be undone.";
    if (!(await confirm({ title, verb: "Resolve", tone: "bad" }, h("p", {}, effect)))) return;
    /** @type {{ resolved: number } | null} */
    const answer = await act("resolve", pathOf(this.pipeline, "letters/resolve"), { filter });
    if (!answer) return;
    notify("good", `Resolved ${plural(answer.resolved, "dead letter")}.`);
    this.#onChange();
  }
}

/**
 * @param {Replay} replay
 * @returns {[Tone, string]}
 */
function verdictOn({ ended, error, summary }) {
  if (ended === null) return ["accent", "Running"];
  if (error) return ["bad", "Failed"];
  if (summary.ended_early) return ["warn", "Ended early"];
  return [summary.failed_again ? "warn" : "good", "Finished"];
}
