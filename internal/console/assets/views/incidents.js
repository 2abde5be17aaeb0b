// The list of incidents.
import { h } from "../lib/dom.js";
import { distrustButton } from "../actions/buttons.js";
import { address, incidentAddress } from "../lib/address.js";
import { listing } from "../lib/api.js";
import { ago, count, join, name, number, sentence, total } from "../lib/format.js";
import { currentStatus } from "../lib/status.js";
import { badge, notice } from "../parts/badge.js";
import { checkField, filters, searchField, storeField } from "../parts/forms.js";
import { causeTitle, severityBadge, stateBadges } from "../parts/labels.js";
import { aside, empty, pager, table } from "../parts/layout.js";

const PAGE = 50;
/** The most stores or kinds that one row names. */
const FEW = 3;

/** @returns {import("../parts/router.js").View} */
export function incidentsView() {
  return {
    title: "Incidents",
    buttons: distrustButton(),
    tools: filters(searchField("Search by key, source, store, kind or id"), storeField(), checkField("all", "Include ended")),
    async load({ q, store, all, cursor }, call) {
      const [{ incident: found = [], end: [end] }, status] = await Promise.all([
        listing("incidents", { ...call, query: { q, store, all, cursor, order: "newest", limit: PAGE } }), currentStatus()]);
      const none = q || store || cursor ? "No incident matches." : all ? "There has been no incident." : "No incident is open.";
      return {
        above: blindness(status),
        below: h("section", { class: "card" },
          pager(`${count(found.length, "incident")}${end.next || cursor ? " on this page" : ""}, newest first`, end.next),
          found.length ? rows(found) : empty(none)),
      };
    },
  };
}

/** @param {any} status */
function blindness({ health, summary }) {
  return health === "blind" && notice("warn", h("strong", {}, "This list may say too little. "), sentence(summary), " ",
    h("a", { href: address("") }, "See the stores"));
}

/**
 * @param {Record<string, number>} counts
 * @param {(text: string) => import("../lib/dom.js").Child} show
 */
function few(counts, show) {
  const all = Object.keys(counts).filter((key) => counts[key]);
  return [join(all.slice(0, FEW).map((text) => show(text))), all.length > FEW && ` and ${all.length - FEW} more`];
}

/** @param {any[]} incidents */
function rows(incidents) {
  return table(incidents, (incident) => incident.id, [
    ["Incident", ({ id, cause, kinds }) => [
      h("a", { href: incidentAddress(id) }, h("strong", {}, id), " ", causeTitle(cause)), cause.name && [" ", name(cause.name, 60)],
      aside(few(kinds, String))]],
    ["Severity", ({ ended, severity }) => (ended ? badge("plain", "ended") : severityBadge(severity))],
    ["Stores", ({ stores }) => few(stores, name)],
    ["Keys", ({ stores }) => number(total(stores)), "figure"],
    ["State", ({ states }) => stateBadges(states)],
    ["Began", ({ began }) => ago(began), "figure"],
  ]);
}
