// Asks the host for its status each second, and draws the page from the answer.

import { Unauthorized, ask, reasonOf } from "./api.js";
import { byId, h, patch, redraw } from "./dom.js";
import { clock } from "./format.js";
import { urgency } from "./health.js";
import { fillGap, hasGapBefore, interrupt, record } from "./history.js";
import { overview } from "./overview.js";
import { PipelinePage } from "./pipeline.js";
import { currentRoute } from "./route.js";
import { applyTheme, focusHeading, sidebar, tokenPrompt } from "./shell.js";
import { callout, card, empty } from "./widgets.js";

/** @import { Status } from "./answers.js" */
/** @import { Tone } from "./widgets.js" */

const POLL_MS = 1000;
/** After this long the page says that it is out of date, but goes on waiting for the answer. */
const SLOW_MS = 5000;
const PATIENCE_MS = 30_000;

/** @type {Status | null} */
let status = null;
/**
 * Why the last poll failed, if it did.
 * @type {unknown}
 */
let trouble = null;
/** @type {PipelinePage | null} */
let page = null;
/** @type {((value: unknown) => void) | null} */
let wake = null;

async function pollForEver() {
  for (;;) {
    const next = nextPoll();
    await poll();
    await next;
  }
}

/** In a second, or as soon as a view has changed something. */
function nextPoll() {
  return new Promise((resolve) => {
    wake = resolve;
    setTimeout(resolve, POLL_MS);
  });
}

async function poll() {
  const slow = setTimeout(() => {
    trouble ??= new Error("the host is slow to answer");
    redraw();
  }, SLOW_MS);
  try {
    /** @type {Status} */
    const answer = await ask("status", { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (!document.hidden) await remember(answer);
    [status, trouble] = [answer, null];
    if (!document.hidden) pollPage();
  } catch (error) {
    trouble = error;
    interrupt();
  }
  clearTimeout(slow);
  document.title = title();
  redraw();
}

/** @param {Status} status */
async function remember({ now, pipelines }) {
  try {
    if (hasGapBefore(now))
      fillGap(await ask("history", { signal: AbortSignal.timeout(PATIENCE_MS) }), now);
  } catch {
    // The page is of use without it.
  }
  record(now, pipelines);
}

function pollPage() {
  const { pipeline, tab } = currentRoute();
  if (!status?.pipelines.some(({ name }) => name === pipeline) || pipeline === null) return;
  if (page?.name !== pipeline) page = new PipelinePage(pipeline);
  page.poll(tab);
}

function title() {
  const troubled = status?.pipelines.filter(urgency).length;
  const sign = trouble ? "(offline) " : troubled ? `(${troubled}) ` : "";
  return `${sign}${currentRoute().pipeline ?? "Overview"} · Reprise`;
}

function draw() {
  if (trouble instanceof Unauthorized) {
    patch(byId("page"), tokenPrompt());
    return;
  }
  const lost = `No connection: ${reasonOf(trouble)}. Still trying.`;
  const stale = status ? ` This is how things stood at ${clock(status.now)}.` : "";
  const refused = status?.refused;
  const main = h(
    "main",
    { class: Boolean(trouble) && "stale" },
    Boolean(trouble) && callout("bad", [lost + stale], { role: "alert", "data-key": "lost" }),
    refused &&
      callout(
        "warn",
        ["The last reload was refused, so the files on disk are not what runs.", refused],
        {
          "data-key": "refused",
          class: "refusal",
        },
      ),
    status && content(status),
  );
  patch(byId("page"), sidebar(status, currentRoute().pipeline, connection()), main);
}

/** @param {Status} status */
function content(status) {
  const { pipeline: name, tab } = currentRoute();
  if (name === null) return overview(status);
  const pipeline = status.pipelines.find((it) => it.name === name);
  if (pipeline && page?.name === name) return page.view(pipeline, tab, status.now);
  const why =
    status.phase === "starting" ? "It is still starting." : "A reload may have removed it.";
  return card("Not found", null, empty("search", "This host has no such pipeline", why));
}

/** @returns {{ tone: Tone, label: string }} */
function connection() {
  if (trouble) return { tone: "bad", label: "Offline" };
  if (!status) return { tone: "quiet", label: "Connecting" };
  if (status.phase === "running") return { tone: "good", label: "Live" };
  return { tone: "warn", label: status.phase === "starting" ? "Starting" : "Stopping" };
}

function navigate() {
  pollPage();
  document.title = title();
  draw();
  // A tab keeps the focus, so that the next is one key away.
  if (!document.activeElement?.closest(".tabs")) focusHeading();
}

/** @param {KeyboardEvent} event */
function findOnSlash(event) {
  const isTyping = event.target instanceof Element && event.target.closest("input, select, dialog");
  if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (currentRoute().pipeline !== null) history.pushState(null, "", "#");
  navigate();
  document.getElementById("search")?.focus();
}

/** Many reasons to draw make one drawing, and a hidden tab makes none. */
let frame = 0;
addEventListener("redraw", () => {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(draw);
});
addEventListener("poll", () => wake?.(null));
addEventListener("hashchange", navigate);
addEventListener("keydown", findOnSlash);
applyTheme();
draw();
void pollForEver();
