// The words and tones for the server's codes. A code that is not known here is never green.
import { h } from "../lib/dom.js";
import { address, incidentAddress } from "../lib/address.js";
import { capital, name, number, words } from "../lib/format.js";
import { badge } from "./badge.js";

/** @typedef {import("./badge.js").Tone} Tone */

/** @type {Record<string, Tone>} */
const COVERAGE = { watched: "good", blind: "bad", unknown: "bad", standby: "plain" };
/** @type {Record<string, Tone>} */
const SEVERITY = { critical: "bad", warning: "warn", info: "info" };
/** @type {Record<string, Tone>} */
const STATE = { queued: "info", running: "info", verifying: "info", escalated: "bad" };
const ENDED = ["repaired", "accepted", "erased", "cleared"];

/** @type {Record<string, [title: string, meaning: string]>} */
const CAUSES = {
  tampering: ["Tampering", "The store holds something other than what its writer wrote."],
  failed_forget: ["Failed forget", "Content that was to be forgotten is still there."],
  unproven_writes: ["Unproven writes", "The store has not shown writes or forgets that it acknowledged."],
  blind: ["Blind spot", "memvigil cannot see the store, so a lack of findings proves nothing."],
  distrust: ["Distrusted source", "These entries came from a distrusted source, or were made from ones that did."],
  correction: ["Correction", "These entries were made from content that has since been corrected."],
  contradiction: ["Contradiction", "A store holds a claim that its witnesses do not. Copies of it count for nothing."],
  stale_derived: ["Stale derived entries", "What these entries were made from has been replaced or forgotten."],
  skewed_segment: ["Skewed segment", "An index trails its log by more than is allowed. That is lag, and no sign of tampering."],
  index: ["Index differs", "An index holds something other than its log's live record."],
  review: ["Needs review", "Something cannot be vouched for, and a person should look at it."],
  audit: ["Failed audit", "The store failed its audit, and no open finding explains that."],
  erase: ["Erase", "A person asked for these keys, and all that was made from them, to be erased."],
};

/** @param {string} state An item's. */
export const hasEnded = (state) => ENDED.includes(state);

/** @param {string} severity */
export const severityTone = (severity) => SEVERITY[severity] ?? "warn";

/** @param {string} coverage */
export const coverageBadge = (coverage) => badge(COVERAGE[coverage] ?? "warn", words(coverage));

/** @param {string} severity */
export const severityBadge = (severity) => badge(severityTone(severity), severity);

/**
 * @param {string} state
 * @param {number} [items]
 */
export function stateBadge(state, items) {
  return badge(hasEnded(state) ? "plain" : STATE[state] ?? "warn", (items ? number(items) + " " : "") + words(state));
}

/** @param {Record<string, number>} states */
export const stateBadges = (states) =>
  h("span", { class: "badges" }, Object.entries(states).filter(([, n]) => n).map(([state, n]) => stateBadge(state, n)));

/** @param {{kind: string}} cause */
export const causeTitle = ({ kind }) => CAUSES[kind]?.[0] ?? capital(words(kind));

/** @param {{kind: string}} cause */
export const causeMeaning = ({ kind }) => CAUSES[kind]?.[1];

/** @param {{kind: string, reason?: string}} finding */
export const kindOf = ({ kind, reason }) => (reason ? `${kind}/${reason}` : kind);

/** @param {string} id */
export const incidentLink = (id) => h("a", { href: incidentAddress(id) }, id);

/** @param {{store: string, key?: string, segment?: string}} target */
export function targetName({ store, key, segment }) {
  const rest = key ? name(key) : segment ? ["segment ", name(segment)] : "the whole store";
  return [h("span", { class: "soft" }, name(store)), " ", rest];
}

/** @param {{store: string, key?: string, segment?: string}} target */
export function targetLink(target) {
  const { store, key, segment } = target;
  return h("a", { href: key ? address("key", { store, key }) : segment ? address("segments", { store }) : address("") }, targetName(target));
}
