// Numbers, times and names as they are shown.
import { h } from "./dom.js";

/** @param {number} [n] */
export const number = (n = 0) => n.toLocaleString("en-US");

/**
 * @param {number} n
 * @param {string} one
 * @param {string} [many]
 */
export const count = (n, one, many = one + "s") => `${number(n)} ${n === 1 ? one : many}`;

/** @param {Record<string, number>} [counts] */
export const total = (counts) => Object.values(counts ?? {}).reduce((sum, n) => sum + n, 0);

/** @param {string} code Such as needs_approval. */
export const words = (code) => code.replaceAll("_", " ");

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} text */
export const sentence = (text) => capital(text) + (/[.?!]$/.test(text) ? "" : ".");

/** @param {number} seconds */
export function span(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

/** @param {string} at */
export const utc = (at) => at.slice(0, 19).replace("T", " ") + " UTC";

/** @param {string} at */
export const exact = (at) => h("time", { datetime: at, title: at }, utc(at));

/** @param {string} at */
export function ago(at) {
  const seconds = (Date.now() - Date.parse(at)) / 1000;
  const text = Math.abs(seconds) < 5 ? "just now" : seconds > 0 ? `${span(seconds)} ago` : `in ${span(-seconds)}`;
  return h("time", { datetime: at, title: utc(at) }, text);
}

/**
 * @param {string} text
 * @param {number} most Characters.
 */
export function shorten(text, most) {
  const all = [...text];
  const tail = Math.floor(most / 3);
  return all.length <= most ? text : all.slice(0, most - tail - 1).join("") + "…" + all.slice(-tail).join("");
}

/**
 * A key, source, reader or store: other people's text, kept apart from the words around it.
 * @param {string} text
 * @param {number} [most] Characters, past which the middle is left out.
 */
export function name(text, most = 120) {
  const shown = shorten(text, most);
  return h("bdi", { class: "name", title: shown !== text && text }, shown);
}

/** @param {string} [sum] */
export const hash = (sum) => (sum ? h("code", { title: sum }, sum.slice(0, 12)) : "nothing");

/**
 * @param {import("./dom.js").Child[]} parts
 * @param {string} [between]
 */
export const join = (parts, between = ", ") => parts.filter(Boolean).map((part, i) => [i > 0 && between, part]);
