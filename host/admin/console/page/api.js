// Talks to the host that served the page.

import { redraw } from "./dom.js";

/** The token lasts as long as the tab, and is no cookie, so no other site's request can carry it. */
const TOKEN = "reprise-token";

export class Unauthorized extends Error {}

export function hasToken() {
  return sessionStorage.getItem(TOKEN) !== null;
}

/** @param {string} token */
export function useToken(token) {
  sessionStorage.setItem(TOKEN, token);
}

/**
 * @param {string} pipeline
 * @param {string} rest
 * @param {object} query Its empty values are left out.
 */
export function pathOf(pipeline, rest, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams(given).toString();
  return `pipelines/${encodeURIComponent(pipeline)}/${rest}${search && "?"}${search}`;
}

/**
 * The path is relative, so that a proxy may serve the console under a prefix.
 * @template Answer
 * @param {string} path
 * @param {{ body?: object, signal?: AbortSignal }} options With a body it is a POST.
 * @returns {Promise<Answer>}
 */
export async function ask(path, { body, signal } = {}) {
  const headers = new Headers(body && { "content-type": "application/json" });
  const token = sessionStorage.getItem(TOKEN);
  if (token) headers.set("authorization", `Bearer ${token}`);
  const method = body ? "POST" : "GET";
  const request = fetch(`api/${path}`, { method, headers, signal, body: JSON.stringify(body) });
  const response = await request.catch(unanswered);
  if (response.status === 401) throw new Unauthorized("the host asks for a token");
  const isJson = response.headers.get("content-type") === "application/json";
  /** @type {unknown} */
  const answer = isJson ? await response.json().catch(unanswered) : null;
  if (response.ok && answer) return /** @type {Answer} */ (answer);
  // A proxy in between may answer with a page of its own.
  const refusal = /** @type {{ error?: string } | null} */ (answer);
  throw new Error(refusal?.error ?? `an unexpected answer came, with status ${response.status}`);
}

/** @returns {never} */
function unanswered() {
  throw new Error("the host does not answer");
}

/** @param {unknown} error */
export function reasonOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * The latest answer to a question that is asked again and again.
 * @template Answer
 */
export class Latest {
  /** @type {Answer | null} */
  answer = null;
  /** @type {string | null} */
  error = null;
  /** @type {AbortController | null} */
  #asking = null;

  get isLoading() {
    return this.#asking !== null;
  }

  /**
   * Abandons the question before it, whose answer could otherwise come last.
   * @param {string} path
   */
  async load(path) {
    this.abandon();
    const { signal } = (this.#asking = new AbortController());
    try {
      this.answer = await ask(path, { signal });
      this.error = null;
    } catch (error) {
      if (signal.aborted) return;
      this.error = reasonOf(error);
    }
    this.#asking = null;
    redraw();
  }

  abandon() {
    this.#asking?.abort();
    this.#asking = null;
  }
}
