// Badges and notices. Each tone has a shape of its own, so none depends on colour.
import { h, svg } from "../lib/dom.js";

/** @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone */
/** @typedef {import("../lib/dom.js").Child} Child */

const RING = "M8 1.8a6.2 6.2 0 1 0 0 12.4A6.2 6.2 0 0 0 8 1.8z";
const SHAPES = {
  good: "M3 8.5l3.2 3.2L13 4.8",
  warn: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.6v.1",
  bad: "M5.4 1.8h5.2l3.6 3.6v5.2l-3.6 3.6H5.4l-3.6-3.6V5.4zM8 4.8v3.8M8 11v.1",
  info: RING + "M8 7.4V11M8 5v.1",
  plain: RING + "M5.5 8h5",
};

/** @param {Tone} tone */
export const icon = (tone) => svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: SHAPES[tone] }));

/**
 * @param {Tone} tone
 * @param {Child} text
 */
export const badge = (tone, text) => h("span", { class: "badge " + tone }, icon(tone), h("span", {}, text));

/**
 * @param {Tone} tone
 * @param {...Child} content
 */
export const notice = (tone, ...content) => h("div", { class: "notice " + tone }, icon(tone), h("div", {}, content));

/**
 * Takes back whatever says that all is well, once that is no longer known.
 * @param {Element} region
 */
export function doubt(region) {
  region.classList.add("stale");
  for (const good of region.querySelectorAll(".good")) {
    if (good.matches(".badge")) good.replaceWith(badge("plain", "unknown"));
    else good.replaceWith(notice("plain", "The present state is not known."));
  }
}
