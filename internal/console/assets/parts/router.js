// Shows the view that the address names, and keeps it current.
import { h, visible } from "../lib/dom.js";
import { here } from "../lib/address.js";
import { Refusal } from "../lib/api.js";
import { sentence } from "../lib/format.js";
import { patch } from "../lib/patch.js";
import { repeat } from "../lib/poll.js";
import { incidentView } from "../views/incident.js";
import { incidentsView } from "../views/incidents.js";
import { keyView } from "../views/key.js";
import { lineageView } from "../views/lineage.js";
import { segmentsView } from "../views/segments.js";
import { storesView } from "../views/stores.js";
import { doubt, notice } from "./badge.js";
import { fillFields } from "./forms.js";
import { empty } from "./layout.js";

/** @typedef {import("../lib/dom.js").Child} Child */
/**
 * @typedef {object} View
 * @property {string} title
 * @property {Child} [heading] In place of the title.
 * @property {Child} [buttons] Beside the heading.
 * @property {Child} [tools] Between the two parts that are refreshed.
 * @property {string} [menu] The entry that it belongs to, if not its own.
 * @property {(query: Record<string, string>, call: import("../lib/api.js").Call) => Promise<{above?: Child, below?: Child}>} load
 */

/**
 * @param {ReturnType<typeof here>} place
 * @returns {View}
 */
function viewAt({ view, id, query }) {
  switch (view) {
    case "": return storesView();
    case "incidents": return id ? incidentView(id) : incidentsView();
    case "key": return keyView(query);
    case "lineage": return lineageView(query);
    case "segments": return segmentsView();
    default: return { title: "No such page", load: async () => ({ below: empty("The console has no page at this address.") }) };
  }
}

/**
 * @param {HTMLElement} main
 * @param {View} view
 */
function mount(main, view) {
  const page = {
    view,
    problem: h("div", { class: "stack", role: "status" }),
    above: h("div", { class: "live stack" }),
    tools: h("div", { class: "stack" }, view.tools),
    below: h("div", { class: "live stack" }, empty("Loading…")),
  };
  document.title = visible(view.title) + " · memvigil";
  main.replaceChildren(h("div", { class: "row apart" }, h("h1", {}, view.heading ?? view.title), h("div", { class: "row" }, view.buttons)),
    page.problem, page.above, page.tools, page.below);
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  return page;
}

/**
 * @param {ReturnType<typeof mount>} page
 * @param {Record<string, string>} query
 * @param {AbortSignal} signal
 */
function keepCurrent({ view, problem, above, below }, query, signal) {
  let loaded = false;
  repeat(async () => {
    if (document.hidden && loaded) return;
    const warnings = new Set();
    try {
      const content = await view.load(query, { signal, warn: (warning) => warnings.add(warning) });
      if (signal.aborted) return;
      loaded = true;
      patch(problem, [...warnings].map((warning) => notice("warn", sentence(warning.replace(/^\w+: /, "")))));
      patch(above, content.above);
      patch(below, content.below);
      for (const region of [above, below]) region.classList.remove("stale");
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof Refusal)) reportError(error);
      patch(problem, notice("bad", h("strong", {}, loaded ? "This page is out of date. " : "This page could not be loaded. "),
        sentence(/** @type {Error} */ (error).message)));
      if (!loaded) patch(below, []);
      [above, below].forEach(doubt);
    }
  }, signal);
}

/**
 * @param {HTMLElement} main
 * @param {HTMLElement} menu
 * @param {AbortSignal} signal
 */
export function startRouter(main, menu, signal) {
  let leave = new AbortController();
  let subject = "";
  /** @type {ReturnType<typeof mount>} */
  let page;
  function route() {
    const place = here();
    leave.abort();
    leave = new AbortController();
    // A search or another page of the same list keeps the view, and with it the focus.
    const next = JSON.stringify([place.path, place.query.key && [place.query.store, place.query.key], place.query.source]);
    if (next !== subject) page = mount(main, viewAt(place));
    subject = next;
    for (const link of menu.querySelectorAll("a")) link.ariaCurrent = link.dataset.view === (page.view.menu ?? place.view) ? "page" : null;
    fillFields(page.tools, place.query);
    keepCurrent(page, place.query, AbortSignal.any([signal, leave.signal]));
  }
  addEventListener("hashchange", route, { signal });
  route();
}
