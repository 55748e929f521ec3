// How a pipeline is doing, in a word or two.

/** @import { Pipeline } from "./answers.js" */
/** @import { Tone } from "./widgets.js" */
/** @typedef {{ tone: Tone, label: string }} Health */

/** @type {Record<string, Health>} */
const HOLDS = {
  failed: { tone: "bad", label: "Failed" },
  paused: { tone: "warn", label: "Paused" },
  broker_unreachable: { tone: "bad", label: "No broker" },
  publishing_stuck: { tone: "bad", label: "Not publishing" },
  breaker_open: { tone: "bad", label: "Breaker open" },
  stuck: { tone: "bad", label: "Stuck" },
  buffer_full: { tone: "warn", label: "Buffer full" },
  unacknowledged_limit: { tone: "warn", label: "Broker’s limit" },
  no_partitions: { tone: "quiet", label: "No partitions" },
  rate_limit: { tone: "accent", label: "At its rate" },
};

/** @param {{ reason: string }} hold */
export function healthOfHold({ reason }) {
  return HOLDS[reason] ?? { tone: "warn", label: "Held back" };
}

/**
 * @param {Pipeline} pipeline
 * @returns {Health}
 */
export function healthOf({ state, holds: [gravest] }) {
  if (state === "stopping") return { tone: "quiet", label: "Stopping" };
  return gravest ? healthOfHold(gravest) : { tone: "good", label: "Running" };
}

/**
 * 2 if it needs someone, 1 if it may, and otherwise 0.
 * @param {Pipeline} pipeline
 */
export function urgency(pipeline) {
  return ["warn", "bad"].indexOf(healthOf(pipeline).tone) + 1;
}
