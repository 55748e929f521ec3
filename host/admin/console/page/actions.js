// What an operator can do to a running host.

import { ask, pathOf, reasonOf } from "./api.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { confirm, notify } from "./widgets.js";

/** @import { Reloaded } from "./answers.js" */

/**
 * Gives the answer, or says what went wrong and gives null.
 * @template Answer
 * @param {string} what
 * @param {string} path
 * @param {object} body
 * @returns {Promise<Answer | null>}
 */
export async function act(what, path, body = {}) {
  try {
    return await ask(path, { body });
  } catch (error) {
    notify("bad", `Could not ${what}: ${reasonOf(error)}`, { lasts: true });
    return null;
  } finally {
    dispatchEvent(new Event("poll"));
  }
}

/** @param {string} pipeline */
export async function pause(pipeline) {
  if (await act("pause", pathOf(pipeline, "pause"))) notify("good", `Paused ${pipeline}.`);
}

/** @param {string} pipeline */
export async function resume(pipeline) {
  if (await act("resume", pathOf(pipeline, "resume"))) notify("good", `Resumed ${pipeline}.`);
}

/**
 * @param {string} pipeline
 * @param {string} [id] Without one, every message that waits.
 */
export async function retryNow(pipeline, id) {
  /** @type {{ retried: number, breaker_closed: boolean } | null} */
  const answer = await act("retry", pathOf(pipeline, "retry-now"), { id });
  if (!answer) return;
  const breaker = answer.breaker_closed ? " The breaker is closed." : "";
  notify("good", `Retrying ${plural(answer.retried, "message")} now.${breaker}`);
}

/**
 * @param {string} pipeline
 * @param {string} [id] Without one, every stuck message.
 */
export async function skip(pipeline, id) {
  const title = id ? `Skip ${id}?` : "Skip every stuck message?";
  const effect =
    "A skipped message is saved to a file on the host and acknowledged. It is not handled, and its remaining recover steps do not run.";
  if (!(await confirm({ title, verb: "Skip", tone: "bad" }, h("p", {}, effect)))) return;
  /** @type {{ skipped: number, file: string | null } | null} */
  const answer = await act("skip", pathOf(pipeline, "skip"), id ? { id } : { all: true });
  if (!answer) return;
  const saved = answer.file ? `, saved in ${answer.file}` : ".";
  notify("good", `Skipped ${plural(answer.skipped, "message")}${saved}`, { lasts: true });
}

export async function reload() {
  /** @type {Reloaded | null} */
  const answer = await act("reload", "reload");
  if (!answer) return;
  const refusal = answer.changes.find((change) => change.kind === "refused");
  if (refusal) notify("bad", `The reload was refused: ${refusal.detail}`, { lasts: true });
  else notify("good", `Reloaded, with ${plural(answer.changes.length, "change")}.`);
}
