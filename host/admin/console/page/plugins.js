// Which version of each plugin is in service, and what has been changed.

import { reload } from "./actions.js";
import { h } from "./dom.js";
import { printable, size } from "./format.js";
import { badge, card, clipped, icon, moment, table } from "./widgets.js";

/** @import { Pipeline } from "./answers.js" */
/** @import { Tone } from "./widgets.js" */

/** @type {Record<string, Tone>} */
const CHANGES = {
  swapped: "accent",
  rolled_back: "bad",
  refused: "bad",
  skipped: "warn",
  paused: "warn",
};

/** @param {Pipeline} pipeline */
export function swapTimes({ changes }) {
  return changes.filter((it) => ["swapped", "rolled_back"].includes(it.kind)).map((it) => it.at);
}

/**
 * @param {Pipeline} pipeline
 * @param {number} now
 */
export function plugins(pipeline, now) {
  const inService = table(pipeline.plugins, (it) => `${it.hook} ${it.step}`, [
    { title: "Hook", width: "slim", cell: (it) => h("span.muted", {}, it.hook) },
    {
      title: "Plugin",
      cell: (it) => [clipped(it.name, "b"), h("small", {}, printable(it.summary))],
    },
    { title: "Version", width: "medium", cell: (it) => clipped(it.version, "code") },
    { title: "Memory", width: "slim", isNumber: true, cell: (it) => size(it.memory_bytes) },
  ]);
  const changes = table(pipeline.changes, (it) => `${it.at} ${it.kind}`, [
    {
      title: "Change",
      width: "medium",
      cell: (it) => badge(CHANGES[it.kind] ?? "quiet", it.kind.replace("_", " ")),
    },
    { title: "Detail", cell: (it) => it.detail && h("pre.detail", {}, printable(it.detail)) },
    { title: "Handler after", width: "medium", cell: (it) => clipped(it.version, "code") },
    { title: "When", width: "medium", isNumber: true, cell: (it) => moment(it.at, now) },
  ]);
  return [
    card("In service", h("button", { onclick: reload }, icon("swap"), "Reload files"), inService),
    card("Swaps and other changes", null, changes),
  ];
}
