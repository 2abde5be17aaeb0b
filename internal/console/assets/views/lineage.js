// What a key was made from and went into, or all that came from a source.
import { h } from "../lib/dom.js";
import { distrustButton } from "../actions/buttons.js";
import { address } from "../lib/address.js";
import { lines, listing } from "../lib/api.js";
import { count, hash, join, name, number } from "../lib/format.js";
import { Graph, MAX_NODES } from "../lib/graph.js";
import { badge, notice } from "../parts/badge.js";
import { drawing, legend, ROLES, standing } from "../parts/drawing.js";
import { targetLink } from "../parts/labels.js";
import { card, empty, table } from "../parts/layout.js";
import { keyHead, keyView } from "./key.js";

/** The most holds of one key, in all stores, that are searched for disputes. */
const MAX_HOLDS = 500;
/** The most keys whose disputes are looked up for one graph. */
const MAX_DISPUTED = 4;
const DISPUTES = ["contradicted", "frame_compromised"];

/** @typedef {import("../lib/api.js").Call} Call */

/**
 * @param {Record<string, string>} query
 * @returns {import("../parts/router.js").View}
 */
export function lineageView({ store, key, source }) {
  if (!source && !(store && key)) return keyView({});
  const head = source ? { title: source, menu: "key", heading: ["Source ", name(source)], buttons: distrustButton(source) } : keyHead({ store, key }, "lineage");
  const asked = (/** @type {{store: string, key: string}} */ node) => node.store === store && node.key === key;
  return {
    ...head,
    async load(_, call) {
      const graph = new Graph();
      let totals;
      for await (const line of lines("trace", { ...call, query: source ? { source } : { store, key } })) {
        totals = line.totals;
        if (!graph.add(line)) break;
      }
      await markDisputes(graph, source ? undefined : { store, key }, call);
      if (!graph.nodes.size) return { below: h("div", { class: "card" }, empty("No lineage is recorded. It comes from writes that name a source, or what they were derived from.")) };
      return {
        above: [
          (graph.cut || totals?.cut_off) && notice("info", `Only the first ${MAX_NODES} contents are drawn. Follow one to see its own lineage, or run `, h("code", {}, "memvigil trace"), " for all."),
          totals?.hidden > 0 && notice("info", `${count(totals.hidden, "content")} outside this token's stores or prefixes are left out.`),
        ],
        below: [card("Lineage", "Arrows run from parent to child", drawing(graph, asked), legend()), contents(graph)],
      };
    },
  };
}

/**
 * A witness is in no lineage, so it comes from the evidence of the suspect's verdict.
 * @param {Graph} graph
 * @param {{store: string, key: string} | undefined} asked
 * @param {Call} call
 */
async function markDisputes(graph, asked, call) {
  const drawn = [...graph.nodes.values()];
  const disputed = drawn.filter((node) => node.withheld.some((kind) => DISPUTES.includes(kind)));
  const concerned = asked ? [asked, ...drawn] : drawn;
  for (const key of [...new Set([...(asked ? [asked] : []), ...disputed].map((one) => one.key))].slice(0, MAX_DISPUTED)) {
    const { verdict = [] } = await listing("quarantine", { ...call, open: true, query: { key, limit: MAX_HOLDS } });
    for (const open of verdict.filter(({ evidence }) => evidence?.suspect)) {
      const { witnesses = [], echoes = [] } = open.evidence;
      const sides = [open.store, ...echoes, ...witnesses.map((/** @type {any} */ witness) => witness.store)];
      if (concerned.some((one) => one.key === key && sides.includes(one.store))) graph.dispute(open);
    }
  }
}

/** @param {Graph} graph */
function contents(graph) {
  const nodes = [...graph.nodes.values()].sort((a, b) => a.column - b.column || a.row - b.row);
  return card("Contents", count(nodes.length, "content"), table(nodes, (node) => node.id, [
    ["Key", targetLink],
    ["Role", ({ role }) => role && badge(/** @type {any} */ (ROLES[role].tone), role)],
    ["Standing", standing],
    ["Content", (node) => node.hash && hash(node.hash)],
    ["Sources", ({ sources }) => [join(sources.slice(0, 4).map((source) => h("a", { href: address("lineage", { source }) }, name(source, 60)))), sources.length > 4 && " and more"]],
    ["Reads served", ({ served }) => served > 0 && number(served), "figure"],
  ]));
}
