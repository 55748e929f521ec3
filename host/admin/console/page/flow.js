// A pipeline drawn as the way that its messages take. flow.css places the parts by their names.

import { h } from "./dom.js";
import { brief, count, duration, plural, rate, relative, size } from "./format.js";
import { historyOf } from "./history.js";
import { clipped, facts, icon } from "./widgets.js";

/** @import { Counts, Pipeline, Plugin } from "./answers.js" */
/** @import { Icon, Tone } from "./widgets.js" */

/**
 * @typedef {object} Stage
 * @property {string} title
 * @property {Icon} sign
 * @property {string} name Empty if the pipeline has no such stage.
 * @property {(string | false)[]} notes
 * @property {Tone | false} [tone]
 */

/**
 * @param {Pipeline} pipeline
 * @param {number} now
 */
export function flow(pipeline, now) {
  const history = historyOf(pipeline.name);
  /**
   * @param {string} place Its name and direction.
   * @param {keyof Counts} counter
   * @param {Tone} tone
   */
  const edge = (place, counter, tone) => {
    const perSecond = history.rate(counter);
    const label = [h("b", {}, rate(perSecond)), " ", h("span", {}, counter.replace("_", " "))];
    return wire(`${place}.${tone}`, Boolean(perSecond), label);
  };
  const { source, filters, handler, output, waiting, policy, recover } = stagesOf(pipeline, now);
  return h(
    "section.card.flow",
    { "aria-label": "Flow", "data-key": "flow" },
    stage("source", source),
    edge("read.right", "received", "accent"),
    stage("filters", filters),
    edge("pass.right", "attempts", "accent"),
    stage("handler", handler),
    edge("publish.right", pipeline.output ? "published" : "handled", "good"),
    stage("output", output),
    edge("fail.down", "failed", "warn"),
    stage("policy", policy),
    edge("retry.left", "retried", "warn"),
    stage("waiting", waiting),
    wire("again.up.warn", Boolean(history.rate("retried") || history.rate("deferred")), [
      h("span", {}, "when"),
      h("span", {}, "due"),
    ]),
    edge("give-up.right", "given_up", "bad"),
    stage("recover", recover),
    facts([
      ["Order", pipeline.order],
      ["Retry mode", pipeline.retry_mode],
      ["Buffer", size(pipeline.buffer.used)],
      ["Oldest", pipeline.oldest_unsettled !== null && duration(now - pipeline.oldest_unsettled)],
    ]),
  );
}

/**
 * @param {Pipeline} pipeline
 * @param {number} now
 */
function stagesOf(pipeline, now) {
  const { counts, breaker, output, waiting, stuck } = pipeline;
  const plugins = (/** @type {Plugin["hook"]} */ hook) =>
    pipeline.plugins.filter((plugin) => plugin.hook === hook);
  const names = (/** @type {{ name: string }[]} */ all) => all.map((it) => it.name).join(", ");
  const sources = pipeline.topics.filter((topic) => topic.role === "source");
  const copies = pipeline.topics.filter((topic) => topic.role === "retry");
  const copied = copies.reduce((all, topic) => all + (topic.lag ?? 0), 0);
  const holds = (/** @type {string} */ reason) => pipeline.holds.some((it) => it.reason === reason);
  const hasFilters = plugins("filter").length > 0;
  /** @satisfies {Record<string, Stage>} */
  const stages = {
    source: {
      title: sources.length > 1 ? "Topics" : "Topic",
      sign: "topic",
      name: names(sources),
      notes: [
        `lag ${count(pipeline.lag)}`,
        plural(sources.flatMap((topic) => topic.partitions).length, "partition"),
      ],
      tone: holds("broker_unreachable") && "bad",
    },
    filters: {
      title: "Filters",
      sign: "filter",
      name: names(plugins("filter")),
      notes: hasFilters
        ? [`${count(counts.dropped)} dropped`, `${count(counts.deferred)} deferred`]
        : ["every message passes"],
    },
    handler: {
      title: "Handler",
      sign: "handler",
      name: names(plugins("handler")),
      notes: [
        `${count(counts.handled)} handled`,
        breaker.open
          ? `breaker open, probe ${relative(Math.max(breaker.next_probe ?? now, now), now)}`
          : latency(pipeline),
      ],
      tone: breaker.open ? "bad" : "accent",
    },
    output: {
      title: "Output",
      sign: "output",
      name: output?.topic ?? "",
      notes: output ? [`${count(counts.published)} published`, `on ${output.broker}`] : [],
      tone: holds("publishing_stuck") && "bad",
    },
    policy: {
      title: "Retry",
      sign: "retry",
      name: names(plugins("retry")),
      notes: [`${count(counts.retried)} retried`, `${count(counts.given_up)} given up`],
    },
    waiting: {
      title: "Waiting",
      sign: "clock",
      name: plural(waiting, "message"),
      notes: ["on this host", copied > 0 && `${count(copied)} on retry topics`],
      tone: waiting + copied > 0 && "warn",
    },
    recover: {
      title: "Recover",
      sign: "letter",
      name: names(plugins("recover")),
      notes: [`${count(counts.recovered)} recovered`, `${count(stuck)} stuck`],
      tone: stuck > 0 && "bad",
    },
  };
  return stages;
}

/** @param {Pipeline} pipeline */
function latency({ name, running }) {
  const calls = historyOf(name).rate("calls");
  const seconds = historyOf(name).rate("call_seconds");
  return calls && seconds
    ? `${brief((seconds / calls) * 1000)} ms a call`
    : `${count(running)} running`;
}

/**
 * @param {string} place
 * @param {Stage} stage
 */
function stage(place, { title, sign, name, notes, tone }) {
  return h(
    `div.stage.at-${place}.${tone || "quiet"}`,
    { class: !name && "absent" },
    h("h3", {}, icon(sign), title),
    clipped(name || "none", "strong"),
    notes.map((note) => note && clipped(note, "small")),
  );
}

/**
 * @param {string} classes
 * @param {boolean} isMoving
 * @param {(Element | string)[]} label
 */
function wire(classes, isMoving, label) {
  return h(
    `div.edge.at-${classes}`,
    { class: isMoving && "moving" },
    h("div.wire"),
    h("p", {}, label),
  );
}
