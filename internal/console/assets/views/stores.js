// Each store and how well it is covered.
import { h } from "../lib/dom.js";
import { distrustButton } from "../actions/buttons.js";
import { address } from "../lib/address.js";
import { ago, capital, count, name, number, sentence, span, words } from "../lib/format.js";
import { currentStatus } from "../lib/status.js";
import { badge, notice } from "../parts/badge.js";
import { filters, searchField } from "../parts/forms.js";
import { coverageBadge } from "../parts/labels.js";
import { aside, card, empty, table } from "../parts/layout.js";

/** The most stores that are drawn at once. The search reaches the rest. */
const MAX_ROWS = 200;
const WORST_FIRST = ["blind", "unknown", "enrolling", "unprotected", "no_feed", "degraded", "standby", "watched"];

/** @returns {import("../parts/router.js").View} */
export function storesView() {
  return {
    title: "Stores",
    buttons: distrustButton(),
    tools: filters(searchField("Search stores")),
    async load({ q = "" }) {
      const status = await currentStatus();
      return { above: [summary(status), tiles(status)], below: [coverage(status, q), pipeline(status.pipeline)] };
    },
  };
}

/** @param {any} status */
function summary({ health, summary: text, more_stores: more }) {
  return [
    notice(health === "ok" ? "good" : health === "incidents" ? "warn" : "bad", h("strong", {}, sentence(text))),
    more && notice("warn", "There are more stores than the server reports on. Nothing is known of the others."),
  ];
}

/** @param {any} status */
function tiles({ stores, incidents, pipeline: parts }) {
  const unwatched = stores.filter((/** @type {any} */ store) => store.coverage !== "watched").length;
  const lag = Math.max(0, ...parts.map((/** @type {any} */ part) => part.lag_seconds));
  const running = parts.every((/** @type {any} */ part) => part.state === "ok");
  /** @type {(title: string, value: string, tone: string | false) => HTMLElement} */
  const tile = (title, value, tone) => h("div", { class: "card pad " + (tone || "") }, h("dt", {}, title), h("dd", {}, value));
  return h("dl", { class: "tiles" },
    tile("Open incidents", incidents.known ? number(incidents.open) : incidents.open ? `${number(incidents.open)} or more` : "Not known",
      (incidents.open > 0 || !incidents.known) && "bad"),
    tile("Stores watched", `${number(stores.length - unwatched)} of ${number(stores.length)}`, false),
    tile("Stores with gaps", number(unwatched), unwatched > 0 && "warn"),
    tile("Pipeline lag", running || lag > 0 ? span(lag) : "Not known", !running && "bad"));
}

/**
 * @param {{stores: any[]}} status
 * @param {string} search
 */
function coverage({ stores }, search) {
  const found = stores.filter((store) => `${store.name} ${words(store.coverage)} ${store.mode}`.toLowerCase().includes(search.toLowerCase()))
    .sort((a, b) => WORST_FIRST.indexOf(a.coverage) - WORST_FIRST.indexOf(b.coverage));
  const shown = found.length > MAX_ROWS ? `The worst ${MAX_ROWS} of ${number(found.length)}` : count(found.length, "store");
  if (!found.length) return card("Coverage", shown, empty(stores.length ? "No store matches." : "No store is configured, and none has sent an event."));
  return card("Coverage", shown, table(found.slice(0, MAX_ROWS), (store) => store.name, [
    ["Store", (store) => [h("a", { href: address("incidents", { store: store.name }) }, name(store.name)), aside(store.mode, " mode")]],
    ["Coverage", (store) => [coverageBadge(store.coverage), store.gaps.map(gap)]],
    ["Feed", ({ feed }) => h("div", { title: feed.text }, feed.kind, feed.last_seen && aside(ago(feed.last_seen)))],
    ["Last scan", (store) => (store.last_scan ? ago(store.last_scan) : aside("never"))],
    ["Lease", lease],
    ["Audit", ({ audit }) => (audit ? h("div", { title: audit.text }, audit.passed ? "passed" : badge("bad", "failed"), aside(ago(audit.at))) : aside("none"))],
    ["Incidents", (store) => (store.open_incidents ? badge("bad", number(store.open_incidents)) : aside("–")), "figure"],
  ]));
}

/** @param {any} store */
function lease({ name: store, lease: { owner, text }, index_of: log }) {
  if (log) return h("a", { href: address("segments", { store }) }, "index of ", name(log));
  return h("div", { title: text }, owner ? name(owner) : aside("no owner"));
}

/** @param {{text: string, command?: string}} gap */
const gap = ({ text, command }) => h("div", { class: "gap soft small" }, sentence(text), command && [" ", h("code", {}, command)]);

/** @param {any[]} parts */
function pipeline(parts) {
  return card("Pipeline", "", table(parts, (part) => part.name, [
    ["Part", (part) => capital(part.name)],
    ["State", (part) => badge(part.state === "ok" ? "good" : "bad", part.state)],
    ["Detail", (part) => sentence(part.text)],
    ["Records behind", (part) => number(part.lag_records), "figure"],
  ]));
}
