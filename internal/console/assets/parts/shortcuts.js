// Keys that save some presses of Tab. Everything can be reached without them.
import { h } from "../lib/dom.js";
import { address } from "../lib/address.js";

/** @type {Record<string, string>} */
const PLACES = { s: "", i: "incidents", k: "key", e: "segments" };

export function shortcutHelp() {
  const key = (/** @type {string} */ text) => h("kbd", {}, text);
  return [key("/"), " search · ", key("j"), " ", key("k"), " next and previous row · ", key("g"), " then ",
    key("s"), " stores, ", key("i"), " incidents, ", key("k"), " keys, ", key("e"), " segments"];
}

/** @param {number} by */
function moveRow(by) {
  const rows = [...document.querySelectorAll("main tbody tr:has(a)")];
  const at = rows.findIndex((row) => row.contains(document.activeElement));
  rows[Math.max(at + by, 0)]?.querySelector("a")?.focus();
}

/** @param {AbortSignal} signal */
export function listenForShortcuts(signal) {
  let going = false;
  addEventListener("keydown", (event) => {
    const typing = event.target instanceof Element && event.target.closest("input:not([type=checkbox]), select, dialog");
    if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
    const went = going;
    going = event.key === "g";
    if (went && Object.hasOwn(PLACES, event.key)) location.hash = address(PLACES[event.key]);
    else if (event.key === "/") /** @type {HTMLElement | null} */ (document.querySelector("main input"))?.focus();
    else if (event.key === "j" || event.key === "k") moveRow(event.key === "j" ? 1 : -1);
    else return;
    event.preventDefault();
  }, { signal });
}
