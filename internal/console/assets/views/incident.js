// One incident: what happened, who was served it, and what to do.
import { h } from "../lib/dom.js";
import { actionButtons, roleNotice } from "../actions/buttons.js";
import { address } from "../lib/address.js";
import { listing } from "../lib/api.js";
import { ago, count, exact, join, name, number, total, words } from "../lib/format.js";
import { badge, notice } from "../parts/badge.js";
import { filters, searchField } from "../parts/forms.js";
import { causeMeaning, causeTitle, hasEnded, kindOf, severityBadge, stateBadge, stateBadges, targetLink } from "../parts/labels.js";
import { aside, card, empty, facts, padded, pager, table } from "../parts/layout.js";

const PAGE = 50;
/** The readers that are shown before the rest are folded away. */
const FIRST_READERS = 5;
/** Counting the readers goes over every key, so the server rests this many times as long as that took. */
const READERS_REST = 30;

/**
 * @param {string} id As it is in the address.
 * @returns {import("../parts/router.js").View}
 */
export function incidentView(id) {
  const route = "incidents/" + encodeURIComponent(id);
  const audience = readers(route);
  return {
    title: id,
    heading: [h("a", { href: address("incidents") }, "Incidents"), h("span", { class: "soft" }, " / "), id],
    tools: filters(searchField("Search this incident's keys, states and findings")),
    async load({ q, cursor }, call) {
      const { incident: [incident], item: items = [], end: [end] } = await listing(route, { ...call, query: { q, cursor, order: "key", limit: PAGE } });
      const all = total(incident.stores);
      return {
        above: [
          incident.hidden > 0 && notice("info", `${count(incident.hidden, "more key")} of this incident lie outside this token's stores or prefixes.`),
          h("div", { class: "columns" }, happened(incident), served(await audience(call)), todo(incident, items)),
        ],
        below: card("Keys", `${number(all)} in all`, (cursor || end.next) && pager(`${count(items.length, "key")} on this page`, end.next),
          items.length ? rows(items) : empty("No key matches.")),
      };
    },
  };
}

/**
 * Returns a function that gives the incident's readers, without holding up the page for long.
 * @param {string} route
 */
function readers(route) {
  /** @type {Record<string, any> | undefined} */
  let known;
  let due = 0;
  return async (/** @type {import("../lib/api.js").Call} */ call) => {
    const began = Date.now();
    if (began < due) return known;
    due = Infinity;
    const counting = listing(route, { signal: call.signal, query: { limit: 1 } }).then(
      (reply) => { known = reply; due = Date.now() + READERS_REST * (Date.now() - began); },
      (error) => { if (!call.signal?.aborted) known = { error }; due = 0; });
    await Promise.race([counting, new Promise((resolve) => setTimeout(resolve, 1000))]);
    return known;
  };
}

/** @param {any} incident */
function happened({ cause, severity, began, last, ended, stores, modes, kinds }) {
  const source = cause.kind === "distrust" && cause.name;
  return card("What happened", ended ? badge("plain", "ended") : severityBadge(severity), padded(
    h("p", {}, h("strong", {}, causeTitle(cause), ". "), causeMeaning(cause)),
    facts([
      [source ? "Source" : "Name", cause.name && (source ? h("a", { href: address("lineage", { source }) }, name(source)) : name(cause.name))],
      ["Findings", Object.entries(kinds).map(([kind, n]) => h("div", {}, number(n), " ", h("code", {}, kind)))],
      ["Stores", Object.entries(stores).map(([store, n]) => h("div", {}, name(store), " ", h("span", { class: "soft" }, `${count(n, "key")}, ${modes[store]} mode`)))],
      ["Began", exact(began)], ["Latest", utcDiffers(began, last) && exact(last)], ["Ended", ended && exact(ended)],
    ])));
}

/** @type {(a: string, b: string) => boolean} */
const utcDiffers = (a, b) => a.slice(0, 19) !== b.slice(0, 19);

/** @param {Record<string, any> | undefined} reply */
function served(reply) {
  const title = "Who was served it";
  if (!reply?.end) return card(title, "", empty(reply ? `The readers are not known: ${reply.error.message}.` : "Counting the readers…"));
  const { served: all = [], end: [{ served: reads = 0, unlisted }] } = reply;
  const line = (/** @type {any} */ { reader, count: n, keys, last }) =>
    h("li", {}, reader ? name(reader) : "An unnamed reader", aside(`${count(n, "read")} of ${count(keys, "key")}, last `, ago(last)));
  const rest = all.slice(FIRST_READERS);
  return card(title, reads > 0 && badge("bad", count(reads, "read")), padded(
    !reads && h("p", {}, "No read that went through memvigil was served this content."),
    h("ul", { class: "stack tight" }, all.slice(0, FIRST_READERS).map(line)),
    rest.length > 0 && h("details", {}, h("summary", {}, count(rest.length, "more reader")), h("ul", { class: "stack tight" }, rest.map(line))),
    unlisted > 0 && aside(`${count(unlisted, "read")} went to readers past the limit of this list.`)));
}

/**
 * @param {any} incident
 * @param {any[]} items Those of this page.
 */
function todo({ id, cause, ended, states, plan, modes, hidden }, items) {
  const steps = Object.entries(plan).filter(([, n]) => n).map(([op, n]) => `${words(op)} ${count(n, "key")}`);
  const undoable = states.repaired > 0 || items.some((item) => item.changed || item.aside);
  return card("What to do", "", padded(
    stateBadges(states),
    h("p", {}, ended ? "It has ended, and needs nothing more."
      : cause.kind === "audit" ? "Deal with the reason, audit the store again, and then accept this to end it."
        : ["The plan: ", h("strong", {}, join(steps)), ". Repair carries it out. Accept says that what the store holds is right."]),
    !ended && Object.values(modes).includes("observe") && notice("warn", "A store in observe mode withholds nothing, so agents are still served this."),
    hidden > 0 ? aside("Only a token that covers all of its open keys may act on the whole incident.")
      : h("div", { class: "row" }, actionButtons({ incident: id }, { open: !ended, undoable })),
    roleNotice()));
}

/** @param {any[]} items */
function rows(items) {
  return table(items, ({ store, key, segment }) => [store, key, segment], [
    ["Key", targetLink],
    ["Findings", ({ findings = [] }) => [...new Set(findings.map(kindOf))].map((kind) => h("div", {}, h("code", {}, kind)))],
    ["State", ({ state }) => stateBadge(state)],
    ["Plan or last step", ({ state, plan, last }) =>
      (last ? [words(last.op), " ", words(last.outcome), last.reason && aside(last.reason)] : !hasEnded(state) && words(plan))],
    ["Served to", ({ served: to = [] }) => [join(to.slice(0, 2).map((/** @type {any} */ s) => (s.reader ? name(s.reader, 40) : "unnamed"))), to.length > 2 && " and more"]],
    ["Lineage", ({ store, key }) => key && h("a", { href: address("lineage", { store, key }), "aria-label": "Lineage of " + key }, "Graph"), "figure"],
  ]);
}
