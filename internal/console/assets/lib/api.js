// Calls the routes under /v1/.
import { session } from "./session.js";

/** How long the server may be silent before it counts as out of reach. */
const PATIENCE = 30_000;

/**
 * @typedef {object} Call
 * @property {Record<string, string | number | boolean | null | undefined>} [query] Empty values are left out.
 * @property {object} [body] Makes it a POST.
 * @property {string} [note]
 * @property {AbortSignal} [signal]
 * @property {number} [patience]
 * @property {(warning: string) => void} [warn]
 */

/** A failed call. Its status is 0 if no whole answer came. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** Whether the same call may do better later. */
  get passing() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

/**
 * @param {string} route
 * @param {Call} call
 * @param {AbortSignal} signal
 */
async function open(route, { query = {}, body, note, warn }, signal) {
  // Relative, for a proxy that adds a prefix.
  const url = new URL("../v1/" + route, document.baseURI);
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined && value !== null && value !== "") url.searchParams.set(name, String(value));
  }
  const token = session.token;
  const headers = new Headers({ Authorization: "Bearer " + token });
  if (note) headers.set("Memvigil-Note", encodeURIComponent(note.toWellFormed()));
  if (body) headers.set("Content-Type", "application/json");
  const response = await fetch(url, { method: body ? "POST" : "GET", body: body && JSON.stringify(body), headers, signal, redirect: "error" });
  if (response.ok) {
    // The browser joins repeated headers with commas.
    response.headers.get("Memvigil-Warning")?.split(/, (?=[a-z_]+: )/).forEach((warning) => warn?.(warning));
    return response;
  }
  const reply = await response.json().catch(() => ({}));
  const refusal = new Refusal(response.status, reply.error ?? `the server answered with status ${response.status}`);
  if (response.status === 401 && token === session.token) session.onRefused(refusal.message);
  throw refusal;
}

/**
 * Yields the text of an answer as it arrives.
 * @param {string} route
 * @param {Call} call
 */
async function* chunks(route, call) {
  const stop = new AbortController();
  const patience = call.patience ?? PATIENCE;
  const wait = () => setTimeout(() => stop.abort(), patience);
  let timer = wait();
  try {
    const response = await open(route, call, AbortSignal.any(call.signal ? [stop.signal, call.signal] : [stop.signal]));
    const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      clearTimeout(timer);
      timer = wait();
      yield read.value;
    }
  } catch (error) {
    if (error instanceof Refusal || call.signal?.aborted) throw error;
    throw new Refusal(0, stop.signal.aborted ? `the server has not answered for ${patience / 1000} s` : "the server cannot be reached");
  } finally {
    clearTimeout(timer);
    stop.abort();
  }
}

/**
 * Returns an answer that is one JSON object.
 * @param {string} route
 * @param {Call} [call]
 */
export async function ask(route, call = {}) {
  return JSON.parse((await Array.fromAsync(chunks(route, call))).join(""));
}

/**
 * Yields the lines of an answer without holding them, and fails if it is not whole.
 * @param {string} route
 * @param {Call & {open?: boolean}} [call] With open, the route has no end line.
 * @returns {AsyncGenerator<any>}
 */
export async function* lines(route, call = {}) {
  let rest = "";
  let whole = call.open;
  for await (const chunk of chunks(route, call)) {
    const texts = (rest + chunk).split("\n");
    rest = texts.pop() ?? "";
    for (const text of texts.filter(Boolean)) {
      const line = JSON.parse(text);
      if (line.type === "error") throw new Refusal(503, line.error);
      whole ||= line.type === "end";
      yield line;
    }
  }
  if (!whole || rest) throw new Refusal(0, "the answer broke off");
}

/**
 * Returns the lines of a short answer by their type.
 * @param {string} route
 * @param {Call & {open?: boolean}} [call]
 * @returns {Promise<Record<string, any[]>>}
 */
export async function listing(route, call) {
  return /** @type {any} */ (Object.groupBy(await Array.fromAsync(lines(route, call)), (line) => line.type));
}
