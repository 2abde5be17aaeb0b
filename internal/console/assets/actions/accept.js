// An accept: findings close, and the store stays as it is.
import { h } from "../lib/dom.js";
import { ask } from "../lib/api.js";
import { count, sentence } from "../lib/format.js";
import { pause } from "../lib/poll.js";
import { notice } from "../parts/badge.js";
import { hasEnded, kindOf } from "../parts/labels.js";
import { Group, render } from "./groups.js";
import { follower, itemsOf, POLL, sender, subjectName, summaryOf, watchGrowth } from "./requests.js";

/** How long one key's findings get to close. */
const KEY_WAIT = 30_000;

const warning = () => notice("warn", "What the store holds now becomes what is expected, and agents are served it. So look at it first.");

/** @param {{kind: string, reason?: string}} finding */
const isForgotten = ({ kind, reason }) => kind === "forget_failed" || reason === "resurrected";

/**
 * @param {import("./requests.js").Subject} subject
 * @returns {import("./dialog.js").Action}
 */
export function accept(subject) {
  const steps = subject.incident === undefined ? ofKey(subject) : ofIncident(subject);
  return { title: ["Accept ", subjectName(subject)], verb: "Accept", danger: true, ...steps };
}

/**
 * @param {{incident: string}} subject
 * @returns {Pick<import("./dialog.js").Action, "preview" | "send" | "follow">}
 */
function ofIncident(subject) {
  return {
    send: sender("accept", subject), follow: follower("accepted"),
    async preview({ signal }) {
      const outdated = await watchGrowth(subject);
      const { cause } = await summaryOf(subject.incident);
      if (cause.kind === "audit") return { confirm: "Accept the failed audit", content: h("p", {}, "The incident ends, and nothing else changes. The next audit that fails opens another.") };
      const groups = { accepted: new Group("warn", "Would be accepted as they are"), refused: new Group("plain", "Would be refused") };
      for await (const item of itemsOf(subject, signal)) {
        if (hasEnded(item.state)) continue;
        const open = (item.findings ?? []).filter((/** @type {any} */ finding) => !finding.closed);
        if (cause.kind === "distrust") groups.refused.add(item, "it is distrusted: trust its source again, or accept this key by itself");
        else if (open.some(isForgotten)) groups.refused.add(item, "it had been forgotten: repair removes it");
        else groups.accepted.add(item, open.length ? "closes " + open.map(kindOf).join(", ") : "is left as it is");
      }
      const keys = groups.accepted.count;
      return {
        outdated, confirm: keys > 0 && `Accept ${count(keys, "key")}`,
        content: [keys ? warning() : h("p", {}, "No key of this incident can be accepted in bulk."), render(groups),
          keys > 0 && h("p", { class: "soft small" }, "Each key is read again first. One that turns out to be forgotten, distrusted or withheld by another incident is refused.")],
      };
    },
  };
}

/**
 * One key is accepted by an event that names the findings shown, so it cannot close one that nobody has seen.
 * @param {{store: string, key: string}} subject
 * @returns {Pick<import("./dialog.js").Action, "preview" | "send" | "follow">}
 */
function ofKey({ store, key }) {
  /** @type {string[]} */
  let findings = [];
  /** @type {(signal: AbortSignal) => Promise<any[]>} */
  const openOn = async (signal) => (await ask("explain", { signal, query: { store, key } })).open.filter(isKeys);
  return {
    async preview({ signal }) {
      const outdated = await watchGrowth({ store, key });
      const open = await openOn(signal);
      const closing = new Group("warn", "Findings that would close");
      for (const finding of open) closing.add({ store, key }, `${kindOf(finding)}: ${sentence(finding.text)}`);
      findings = open.map(({ id }) => id);
      return { outdated, confirm: open.length > 0 && "Accept this key", content: open.length ? [warning(), closing.render()] : h("p", {}, "No finding is open on this key.") };
    },
    send: (id, note) => ask("events", { note, body: { type: "resolve", id, store, key, action: "accept", findings } }),
    async follow(_, { signal }) {
      for (const deadline = Date.now() + KEY_WAIT; ; await pause(POLL, signal)) {
        const open = await openOn(signal);
        if (!open.length) return notice("good", h("strong", {}, "1 key accepted."), ` ${count(findings.length, "finding")} closed.`);
        if (Date.now() > deadline) return notice("warn", `The key still has ${count(open.length, "open finding")}. The detector may be down or behind, or the key has changed again.`);
      }
    },
  };
}

/**
 * Whether a finding is the key's own, and not its whole segment's.
 * @param {{kind: string, segment?: string}} finding
 */
export const isKeys = ({ kind, segment }) => !segment || kind !== "compaction_skew";
