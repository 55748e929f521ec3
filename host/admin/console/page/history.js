// Turns the host's counters into rates, and remembers them for the charts.

/** @import { Counts, Past, Sample } from "./answers.js" */

/**
 * @typedef {object} Point
 * @property {number} at
 * @property {Counts | null} rates A second. Null where a run of points begins.
 * @property {number | null} lag
 * @property {number} waiting
 * @property {number} stuck
 */

const KEPT_MS = 15 * 60_000;
/** Rates are averages over about this long, because messages come in batches. */
const SMOOTHING_MS = 5000;

class History {
  /** @type {Point[]} */
  points = [];
  /** @type {{ at: number, counts: Counts }[]} */
  #recent = [];

  /** @param {keyof Counts} name */
  rate(name) {
    return this.points.at(-1)?.rates?.[name] ?? null;
  }

  /** @param {Sample} sample */
  record({ at, counts, lag, waiting, stuck }) {
    const last = this.#recent.at(-1);
    const hasRestarted = last && (at <= last.at || counts.attempts < last.counts.attempts);
    if (hasRestarted) this.interrupt();
    while ((this.#recent[1]?.at ?? at) <= at - SMOOTHING_MS) this.#recent.shift();
    const base = this.#recent[0];
    const rates = base
      ? eachCount((name) => (Math.max(counts[name] - base.counts[name], 0) * 1000) / (at - base.at))
      : null;
    this.#recent.push({ at, counts });
    this.add({ at, rates, lag, waiting, stuck });
  }

  /** @param {Point} point */
  add(point) {
    while ((this.points[0]?.at ?? Infinity) < point.at - KEPT_MS) this.points.shift();
    // The host's clock may have been set back.
    while ((this.points.at(-1)?.at ?? -Infinity) >= point.at) this.points.pop();
    this.points.push(point);
  }

  /** No rate is taken, and no line drawn, across what was not seen. */
  interrupt() {
    this.#recent = [];
  }
}

/** @type {Map<string, History>} */
let histories = new Map();

/** All the pipelines together. */
export const total = new History();

/** @param {string} name */
export function historyOf(name) {
  return histories.get(name) ?? new History();
}

/**
 * Whether the host remembers a stretch that this page has not seen.
 * @param {number} now
 */
export function hasGapBefore(now) {
  return now - lastSeen() > 2 * SMOOTHING_MS;
}

/**
 * @param {Past} past
 * @param {number} now
 */
export function fillGap(past, now) {
  const samples = Object.entries(past.pipelines)
    .flatMap(([name, own]) => own.map((sample) => ({ name, ...sample })))
    .filter(({ at }) => at > lastSeen() && at < now)
    .sort((one, other) => one.at - other.at);
  for (const [at, pipelines] of Map.groupBy(samples, ({ at }) => at)) record(at, pipelines);
}

function lastSeen() {
  return total.points.at(-1)?.at ?? -Infinity;
}

/**
 * @param {number} now
 * @param {(Omit<Sample, "at"> & { name: string })[]} pipelines
 */
export function record(now, pipelines) {
  histories = new Map(pipelines.map(({ name }) => [name, historyOf(name)]));
  for (const pipeline of pipelines) historyOf(pipeline.name).record({ ...pipeline, at: now });
  const points = [...histories.values()].flatMap((history) => history.points.slice(-1));
  const rates = points.flatMap((point) => point.rates ?? []);
  const lags = points.flatMap((point) => point.lag ?? []);
  total.add({
    at: now,
    rates: rates.length ? eachCount((name) => sum(rates.map((it) => it[name]))) : null,
    lag: lags.length ? sum(lags) : null,
    waiting: sum(points.map((point) => point.waiting)),
    stuck: sum(points.map((point) => point.stuck)),
  });
}

export function interrupt() {
  for (const history of histories.values()) history.interrupt();
}

/**
 * @param {(name: keyof Counts) => number} value
 * @returns {Counts}
 */
function eachCount(value) {
  return {
    received: value("received"),
    attempts: value("attempts"),
    handled: value("handled"),
    dropped: value("dropped"),
    deferred: value("deferred"),
    failed: value("failed"),
    retried: value("retried"),
    given_up: value("given_up"),
    recovered: value("recovered"),
    published: value("published"),
    calls: value("calls"),
    call_seconds: value("call_seconds"),
  };
}

/** @param {number[]} numbers */
function sum(numbers) {
  return numbers.reduce((all, one) => all + one, 0);
}
