// One key's story.
import { h } from "../lib/dom.js";
import { isKeys } from "../actions/accept.js";
import { actionButtons, distrustButton, roleNotice } from "../actions/buttons.js";
import { address } from "../lib/address.js";
import { ask } from "../lib/api.js";
import { ago, count, exact, hash, join, name, number, sentence, words } from "../lib/format.js";
import { badge, icon, notice } from "../parts/badge.js";
import { keyFinder } from "../parts/forms.js";
import { incidentLink, kindOf, severityBadge, severityTone, stateBadge, targetLink, targetName } from "../parts/labels.js";
import { aside, card, empty, padded, table } from "../parts/layout.js";

/** @type {Record<string, import("../parts/badge.js").Tone>} */
const TONES = { clear: "good", withheld: "bad", unknown: "plain" };
/** The most sources or parents that are linked from one entry. */
const FEW = 8;
/** The steps that an undo may take back. */
const CHANGES = ["restore", "remove", "rederive", "set_aside"];

/**
 * The heading and tabs that a key's two views share.
 * @param {{store: string, key: string}} target
 * @param {"key" | "lineage"} current
 */
export function keyHead({ store, key }, current) {
  const tab = (/** @type {string} */ view, /** @type {string} */ text) =>
    h("a", { href: address(view, { store, key }), "aria-current": view === current && "page" }, text);
  return {
    title: `${store} ${key}`, menu: "key", heading: targetName({ store, key }),
    buttons: h("nav", { class: "tabs", "aria-label": "Views of this key" }, tab("key", "Timeline"), tab("lineage", "Lineage")),
  };
}

/**
 * @param {Record<string, string>} query
 * @returns {import("../parts/router.js").View}
 */
export function keyView({ store, key }) {
  if (!store || !key) {
    const hint = h("div", { class: "card" }, empty("Name a store and a key, to see its writes, verdicts, readers, repairs and lineage."));
    return { title: "Keys", menu: "key", tools: keyFinder(), load: async () => ({ below: hint.cloneNode(true) }) };
  }
  return {
    ...keyHead({ store, key }, "key"),
    async load(_, call) {
      const story = await ask("explain", { ...call, query: { store, key } });
      return {
        above: [
          notice(TONES[story.state] ?? "warn", h("strong", {}, sentence(words(story.state))), " ", sentence(story.summary),
            story.gaps.map((/** @type {any} */ gap) => aside(sentence(gap.text)))),
        ],
        below: h("div", { class: "story" },
          h("div", { class: "stack" }, findings(story.open), timeline(story), readers(story.readers)),
          h("div", { class: "stack" }, todo(story), sources(story.timeline))),
      };
    },
  };
}

/** @param {any[]} open */
function findings(open) {
  return open.length > 0 && card("Open findings", "", table(open, (finding) => finding.id, [
    ["Finding", (finding) => [h("code", {}, kindOf(finding)), aside(sentence(finding.text))]],
    ["Severity", ({ severity }) => severityBadge(severity)],
    ["Incident", ({ incident, state }) => incident && [h("div", {}, incidentLink(incident)), state && stateBadge(state)]],
  ]));
}

/** @param {{timeline: any[], cuts: string[]}} story */
function timeline({ timeline: entries, cuts }) {
  return card("Timeline", "Oldest first", cuts.length > 0 && padded(cuts.map((cut) => notice("info", sentence(cut)))),
    entries.length ? h("ol", { class: "timeline" }, entries.map(entry)) : empty("Nothing is known of this key."));
}

/** @param {any} entry */
function entry({ at, type, kind, text, severity, incident, parents = [] }) {
  const tone = type === "verdict" && kind !== "cleared" ? severityTone(severity) : type === "action" ? "info" : "plain";
  return h("li", { class: tone, "data-key": `${at} ${type} ${kind}` },
    h("span", { class: "dot" }, tone !== "plain" && icon(tone)),
    h("div", {},
      aside(h("span", { class: "type" }, type), " ", exact(at), incident && [" · ", incidentLink(incident)]),
      h("p", {}, sentence(text)),
      parents.length > 0 && aside("Made from ", join(parents.slice(0, FEW).map(targetLink)), parents.length > FEW && ` and ${number(parents.length - FEW)} more`)));
}

/** @param {any[]} all */
function readers(all) {
  return card("Readers", "", all.length === 0 ? empty("No read of this key has gone through memvigil.") : table(all, (r) => [r.reader, r.answer, r.hash], [
    ["Reader", ({ reader }) => (reader ? name(reader) : "unnamed")],
    ["Answer", ({ answer, bad }) => (answer !== "serve" ? badge("plain", answer === "withhold" ? "withheld" : answer) : bad ? badge("bad", "served bad content") : "served")],
    ["Content", (reader) => hash(reader.hash)],
    ["Reads", (reader) => number(reader.count), "figure"],
    ["Last", ({ last }) => ago(last), "figure"],
  ]));
}

/** @param {{store: string, key: string, open: any[], next: any[], timeline: any[]}} story */
function todo({ store, key, open, next, timeline: entries }) {
  const own = open.filter(isKeys);
  // The preview says whether it can still be undone.
  const undoable = entries.some(({ type, kind }) => type === "action" && CHANGES.includes(kind));
  return card("What to do", own.length > 0 && count(own.length, "open finding"), padded(
    h("div", { class: "row" }, actionButtons({ store, key }, { open: own.length > 0, undoable })),
    roleNotice(),
    next.length === 0 && h("p", {}, "Nothing needs doing."),
    next.map(({ why, command }) => h("div", {}, aside(sentence(why)), h("code", { class: "command" }, command)))));
}

/** @param {any[]} entries */
function sources(entries) {
  const all = [...new Set(entries.toReversed().filter(({ type }) => type !== "store").flatMap((one) => one.sources ?? []))];
  return all.length > 0 && card("Sources", all.length > FEW && `The latest ${FEW} of ${number(all.length)}`, padded(all.slice(0, FEW).map((source) =>
    h("div", { class: "row apart", "data-key": source }, h("a", { href: address("lineage", { source }) }, name(source)), distrustButton(source)))));
}
