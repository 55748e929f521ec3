// Lays out a message's value.

import { h } from "./dom.js";
import { printable } from "./format.js";

const TOKEN = /"(?:[^"\\]|\\.)*"|[{[]\s*[}\]]|[{}[\],:]|[^\s"{}[\],:]+/g;
/** Beyond these, a layout would cost more than it helps. */
const MOST_CHARACTERS = 20_000;
const DEEPEST_INDENT = 20;

/**
 * Indents JSON token by token, because parsing it would round long numbers and merge repeated keys.
 * Any other text stays as it is.
 * @param {string} text
 * @returns {(Node | string)[]}
 */
export function laidOut(text) {
  if (text.length > MOST_CHARACTERS || !isJson(text)) return [printable(text)];
  let depth = 0;
  const newLine = () => "\n" + "  ".repeat(Math.min(depth, DEEPEST_INDENT));
  return (text.match(TOKEN) ?? []).map((token, index, tokens) => {
    switch (token) {
      case "{":
      case "[":
        depth += 1;
        return token + newLine();
      case "}":
      case "]":
        depth -= 1;
        return newLine() + token;
      case ",":
        return token + newLine();
      case ":":
        return ": ";
    }
    const kind = tokens[index + 1] === ":" ? "name" : token.startsWith('"') ? "string" : "literal";
    return h(`span.json-${kind}`, {}, printable(token));
  });
}

/** @param {string} text */
function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
