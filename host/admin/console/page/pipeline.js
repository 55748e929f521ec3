// One pipeline: what holds it back, what can be done about it, and its tabs.

import { pause, resume, retryNow } from "./actions.js";
import { charts } from "./charts.js";
import { h } from "./dom.js";
import { flow } from "./flow.js";
import { healthOf, healthOfHold } from "./health.js";
import { historyOf } from "./history.js";
import { DeadLetters } from "./letters.js";
import { HeldMessages, failures } from "./messages.js";
import { plugins, swapTimes } from "./plugins.js";
import { linkTo } from "./route.js";
import { badge, callout, clipped, icon } from "./widgets.js";

/** @import { Pipeline } from "./answers.js" */

const TABS = { flow: "Flow", letters: "Dead letters", plugins: "Plugins" };

export class PipelinePage {
  /** @type {string | null} */
  #lastTab = null;

  /** @param {string} name */
  constructor(name) {
    this.name = name;
    this.messages = new HeldMessages(name);
    this.letters = new DeadLetters(name);
  }

  /**
   * Fetches what the tab shows beyond the status.
   * @param {string} tab
   */
  poll(tab) {
    if (tab === "letters") this.letters.poll({ isEntered: tab !== this.#lastTab });
    else if (tab !== "plugins") this.messages.poll();
    this.#lastTab = tab;
  }

  /**
   * @param {Pipeline} pipeline
   * @param {string} tab
   * @param {number} now
   */
  view(pipeline, tab, now) {
    const links = Object.entries(TABS).map(([name, title]) =>
      h("a", { href: linkTo(this.name, name), "aria-current": name === tab && "page" }, title),
    );
    const holds = pipeline.holds.map((hold) =>
      callout(healthOfHold(hold).tone, [hold.text], { "data-key": hold.reason }),
    );
    return [
      heading(pipeline),
      h("nav.tabs", { "aria-label": "Views of this pipeline" }, links),
      ...holds,
      ...this.#tab(pipeline, tab, now),
    ];
  }

  /**
   * @param {Pipeline} pipeline
   * @param {string} tab
   * @param {number} now
   */
  #tab(pipeline, tab, now) {
    if (tab === "letters") return this.letters.view(now);
    if (tab === "plugins") return plugins(pipeline, now);
    return [
      flow(pipeline, now),
      charts(historyOf(this.name).points, swapTimes(pipeline)),
      ...this.messages.view(pipeline, now),
      failures(pipeline, now),
    ];
  }
}

/** @param {Pipeline} pipeline */
function heading(pipeline) {
  const { name, state, group, broker, protocol } = pipeline;
  const { tone, label } = healthOf(pipeline);
  const disabled = state === "failed" || state === "stopping";
  const toggle =
    state === "paused"
      ? h("button.primary.accent", { onclick: () => resume(name) }, icon("play"), "Resume")
      : h("button", { disabled, onclick: () => pause(name) }, icon("pause"), "Pause");
  const retry = h(
    "button",
    { disabled, onclick: () => retryNow(name) },
    icon("retry"),
    "Retry now",
  );
  return h(
    "header.row.heading",
    {},
    h("a.back", { href: "#", "aria-label": "All pipelines" }, icon("back")),
    h("h1", { tabindex: -1 }, name),
    badge(tone, label),
    clipped(`group ${group} on ${broker} (${protocol})`, "span.muted"),
    h("div.row.push", {}, retry, toggle),
  );
}
