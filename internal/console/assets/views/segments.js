// Each segment of a log: the generation that the log has reached, and that its indexes have.
import { h } from "../lib/dom.js";
import { ask } from "../lib/api.js";
import { ago, count, join, name, number, utc } from "../lib/format.js";
import { badge } from "../parts/badge.js";
import { filters, storeField } from "../parts/forms.js";
import { incidentLink } from "../parts/labels.js";
import { aside, empty, pager, table } from "../parts/layout.js";

const PAGE = 50;
/** The latest generations that are drawn for one segment. */
const GENERATIONS = 8;

/** @returns {import("../parts/router.js").View} */
export function segmentsView() {
  return {
    title: "Segments",
    tools: filters(storeField()),
    async load({ store, cursor }, call) {
      const { segments, next } = await ask("segments", { ...call, query: { store, cursor, limit: PAGE } });
      if (!segments?.length) return { below: h("section", { class: "card" }, empty(`No compaction has been reported${store ? " for this store" : ""}.`)) };
      return {
        below: [
          h("section", { class: "card" }, pager(count(segments.length, "segment") + (next || cursor ? " on this page" : ""), next), rows(segments)),
          aside("A filled generation has been indexed, and a dashed one has not. An index that trails its log is behind, which is no sign of tampering."),
        ],
      };
    },
  };
}

/** @param {any[]} segments */
function rows(segments) {
  return table(segments, ({ store, segment }) => [store, segment], [
    ["Segment", ({ store, segment, indexes }) => [h("span", { class: "soft" }, name(store)), " ", name(segment),
      aside(indexes?.length ? ["indexed by ", join(indexes.map((/** @type {string} */ index) => name(index)))] : "no index")]],
    ["State", state],
    ["Generations", generations],
    ["Log", (segment) => number(segment.log_gen), "figure"],
    ["Index", ({ index_gen: gen, assumed }) => [number(gen), assumed && aside("assumed")], "figure"],
    ["Skew", ({ skew, max_lag: most }) => [number(skew), aside(`${number(most)} allowed`)], "figure"],
    ["Last compaction", ({ phase, at }) => [phase, aside(ago(at))], "figure"],
  ]);
}

/** @param {any} segment */
function state({ skewed, skew, since, phase, incidents = [] }) {
  if (skewed) return [badge("bad", "skewed"), aside(join(incidents.map(incidentLink)))];
  if (phase === "dropped") return badge("plain", "dropped");
  return skew > 0 ? [badge("warn", "behind"), since && aside("since ", ago(since))] : badge("plain", "in step");
}

/** @param {{log_gen: number, index_gen: number, history: any[]}} segment */
function generations({ log_gen: head, index_gen: indexed, history }) {
  const first = Math.max(head - GENERATIONS + 1, Math.min(indexed, ...history.map(({ gen }) => gen)));
  return h("ol", { class: "generations" }, Array.from({ length: Math.min(head - first + 1, GENERATIONS) }, (_, i) => {
    const gen = first + i;
    const phases = history.filter((event) => event.gen === gen);
    return h("li", { class: gen <= indexed ? "indexed" : "unindexed", title: phases.map(({ phase, at }) => `${phase} ${utc(at)}`).join(", ") },
      h("strong", {}, gen), h("span", {}, gen <= indexed ? "indexed" : phases.at(-1)?.phase ?? "pending"));
  }));
}
