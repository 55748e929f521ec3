// Numbers, times and other people's text, as the page shows them.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const tenths = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const timeOfDay = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const dateAndTime = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "long" });

/** @type {[string, number][]} */
const TIME_UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["min", 60],
  ["s", 1],
];

/** @param {number | null} number Null if it is not known. */
export function count(number) {
  return number === null ? "–" : whole.format(number);
}

/**
 * At most five characters.
 * @param {number} number
 */
export function brief(number) {
  if (number > 0 && number < 0.1) return "<0.1";
  return (number < 10 ? tenths : short).format(number < 10 ? number : Math.round(number));
}

/** @param {number | null} perSecond */
export function rate(perSecond) {
  return perSecond === null ? "–" : `${brief(perSecond)}/s`;
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function plural(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} bytes */
export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${tenths.format(bytes / 1024 ** power)} ${units[power] ?? ""}`;
}

/**
 * In its two largest units.
 * @param {number} milliseconds
 */
export function duration(milliseconds) {
  let left = Math.round(Math.max(milliseconds, 0) / 1000);
  const parts = TIME_UNITS.filter(([, seconds]) => seconds <= left)
    .slice(0, 2)
    .flatMap(([unit, seconds]) => {
      const amount = Math.floor(left / seconds);
      left %= seconds;
      return amount ? [`${amount} ${unit}`] : [];
    });
  return parts.join(" ") || "0 s";
}

/**
 * @param {number} time
 * @param {number} now
 */
export function relative(time, now) {
  if (Math.abs(time - now) < 500) return "now";
  return time > now ? `in ${duration(time - now)}` : `${duration(now - time)} ago`;
}

/** @param {number} time */
export function clock(time) {
  return timeOfDay.format(time);
}

/** @param {number} time Another program's header may hold one that no calendar has. */
export function date(time) {
  return Number.isNaN(new Date(time).getTime()) ? String(time) : dateAndTime.format(time);
}

/**
 * Spells out the characters that would hide, or would reorder the text around them.
 * @param {string} text
 */
export function printable(text) {
  return text.replace(
    /(?![\n\t])[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029\ufeff]/gu,
    (hidden) => `\\u{${hidden.charCodeAt(0).toString(16)}}`,
  );
}
