// Cards, tables and lists of facts.
import { h } from "../lib/dom.js";
import { changed, here } from "../lib/address.js";

/** @typedef {import("../lib/dom.js").Child} Child */

/**
 * @param {string} title
 * @param {Child} aside Shown opposite the title.
 * @param {...Child} content
 */
export function card(title, aside, ...content) {
  return h("section", { class: "card", "data-key": title, "aria-label": title },
    h("header", {}, h("h2", {}, title), h("div", { class: "soft small" }, aside)), content);
}

/** @param {...Child} content */
export const padded = (...content) => h("div", { class: "pad stack tight" }, content);

/** @param {...Child} content */
export const empty = (...content) => h("p", { class: "empty" }, content);

/** @param {...Child} content */
export const aside = (...content) => h("div", { class: "soft small" }, content);

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => unknown} key What tells a row from the others across refreshes.
 * @param {([string, (row: Row) => Child] | [string, (row: Row) => Child, "figure"] | false)[]} columns
 */
export function table(rows, key, columns) {
  const shown = columns.filter((column) => column !== false);
  return h("table", {},
    h("thead", {}, h("tr", {}, shown.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title)))),
    h("tbody", {}, rows.map((row) => h("tr", { "data-key": JSON.stringify(key(row)) },
      shown.map(([title, cell, kind]) => h("td", { class: kind, "data-label": title }, h("div", {}, cell(row))))))));
}

/** @param {[string, Child][]} pairs Those with no value are left out. */
export function facts(pairs) {
  return h("dl", { class: "facts" }, pairs.filter(([, value]) => value).map(([term, value]) => [h("dt", {}, term), h("dd", {}, value)]));
}

/** @type {Map<string, string>} The cursor of the page before each that this tab has reached, since cursors only go forward. */
const before = new Map();

/**
 * It goes above its table, so that Tab reaches it without passing every row.
 * @param {string} summary
 * @param {string} [next] The next page's cursor.
 */
export function pager(summary, next) {
  const { cursor = "" } = here().query;
  if (next) before.set(changed({ cursor: next }), cursor);
  const back = before.get(changed({}));
  /** @type {(text: string, to: string) => Child} */
  const link = (text, to) => h("a", { class: "button", "data-key": text, href: changed({ cursor: to }) }, text);
  return h("nav", { class: "pager row apart", "aria-label": "Pages" }, h("span", { class: "soft small" }, summary),
    h("span", { class: "row" }, cursor && link("First", ""), back && link("Previous", back), next && link("Next", next)));
}
