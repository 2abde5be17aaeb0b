// What is around every view: the menu, the account, and the watch on the server.
import { h } from "../lib/dom.js";
import { address } from "../lib/address.js";
import { number, sentence, utc } from "../lib/format.js";
import { patch } from "../lib/patch.js";
import { refresh, repeat } from "../lib/poll.js";
import { isBound, mayAct, session } from "../lib/session.js";
import { currentStatus } from "../lib/status.js";
import { doubt } from "./badge.js";
import { startRouter } from "./router.js";
import { listenForShortcuts, shortcutHelp } from "./shortcuts.js";

/** The longest rest between two looks at the server. */
const PULSE = 5000;
const MENU = { "": "Stores", incidents: "Incidents", key: "Keys", segments: "Segments" };

/**
 * @param {() => void} signOut
 * @param {AbortSignal} signal
 */
export function showFrame(signOut, signal) {
  const main = h("main", { tabindex: "-1" });
  const tally = h("span", { class: "tally" });
  const outage = h("div", { class: "outage", role: "alert" });
  const menu = h("nav", { "aria-label": "Views" }, Object.entries(MENU).map(([path, title]) =>
    h("a", { href: address(path), "data-view": path }, title, path === "incidents" && tally)));
  document.body.replaceChildren(
    h("button", { class: "skip", onclick: () => main.focus() }, "Skip to the content"),
    h("header", { class: "top" },
      h("div", { class: "bar" },
        h("span", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), "memvigil"), menu,
        h("div", { class: "account" }, account(), themeSwitch(), h("button", { class: "quiet", onclick: signOut }, "Sign out"))),
      outage),
    main,
    h("footer", {}, shortcutHelp()));
  startRouter(main, menu, signal);
  listenForShortcuts(signal);
  watchServer(main, tally, outage, signal);
}

function account() {
  const { name, stores = [], prefixes = [] } = session.who;
  const bounds = isBound() && ` · only ${[...stores, ...prefixes.map((prefix) => prefix + "*")].join(", ")}`;
  return h("span", { class: "who soft small" }, h("bdi", {}, name), " · ", mayAct() ? "control" : "viewer", bounds);
}

function themeSwitch() {
  const root = document.documentElement;
  const choose = () => {
    root.dataset.theme = select.value;
    try {
      localStorage.setItem("memvigil.theme", select.value);
    } catch {
      // Storage is blocked, so it lasts until the page is reloaded.
    }
  };
  const select = h("select", { "aria-label": "Theme", onchange: choose }, Object.entries({ system: "System", light: "Light", dark: "Dark" })
    .map(([value, text]) => h("option", { value, selected: value === root.dataset.theme }, text)));
  return select;
}

/**
 * @param {HTMLElement} main
 * @param {HTMLElement} tally
 * @param {HTMLElement} outage
 * @param {AbortSignal} signal
 */
function watchServer(main, tally, outage, signal) {
  let heard = "";
  const doubtAll = () => main.querySelectorAll(".live").forEach(doubt);
  // A hidden view is not refreshed, so what it shows on its return is old.
  document.addEventListener("visibilitychange", () => (document.hidden ? doubtAll() : refresh()), { signal });
  repeat(async () => {
    try {
      const { at, incidents } = await currentStatus();
      heard = at;
      patch(tally, incidents.known ? incidents.open > 0 && number(incidents.open) : "?");
      if (outage.hasChildNodes()) refresh();
      patch(outage, []);
    } catch (error) {
      patch(tally, "?");
      patch(outage, [h("strong", {}, "No contact with memvigil. "), sentence(/** @type {Error} */ (error).message),
        " Nothing on this page is current", heard && ` since ${utc(heard)}`, ". Trying again."]);
      doubtAll();
    }
  }, signal, PULSE);
}
