// What the actions that go through the reconciler share.
import { h } from "../lib/dom.js";
import { ask, lines, listing, Refusal } from "../lib/api.js";
import { count, number, total, words } from "../lib/format.js";
import { pause } from "../lib/poll.js";
import { notice } from "../parts/badge.js";
import { hasEnded, targetName } from "../parts/labels.js";
import { aside } from "../parts/layout.js";
import { Group, render } from "./groups.js";

/** @typedef {{incident: string, store?: undefined, key?: undefined} | {incident?: undefined, store: string, key: string}} Subject */
/** @typedef {import("./dialog.js").Step} Step */

export const POLL = 300;
/** With no progress for this long, the reader is told so. */
export const STALL = 8000;
/** The most incidents of one key that a preview looks into, from the newest. */
const MAX_INCIDENTS = 20;

/** @param {Subject} subject */
export const subjectName = (subject) => subject.incident ?? targetName(/** @type {any} */ (subject));

/**
 * @param {string} op
 * @param {Subject} subject
 * @returns {import("./dialog.js").Action["send"]}
 */
export const sender = (op, subject) => (id, note) => ask("requests", { body: { id, op, ...subject }, note });

/**
 * Yields each item of an incident, or a key's item in each of its incidents, newest first.
 * @param {Subject} subject
 * @param {AbortSignal} signal
 */
export async function* itemsOf({ incident, store, key }, signal) {
  let ids = [incident];
  if (!incident) {
    const { open, timeline } = await ask("explain", { signal, query: { store, key } });
    ids = [...new Set([...open, ...timeline.toReversed()].map((one) => one.incident).filter(Boolean))].slice(0, MAX_INCIDENTS);
  }
  for (const id of ids) {
    for await (const line of lines("incidents/" + id, { signal, query: { store, key } })) if (line.type === "item") yield line;
  }
}

/** @param {string} incident */
export const summaryOf = async (incident) => (await listing("incidents/" + incident, { query: { order: "key", limit: 1 } })).incident[0];

/**
 * An approval covers what an incident holds when it arrives. This returns a check of whether that is more than now.
 * @param {Subject} subject
 */
export async function watchGrowth({ incident, store, key }) {
  const size = async () => {
    if (!incident) return (await ask("explain", { query: { store, key } })).open.map((/** @type {any} */ finding) => finding.id).join();
    const line = await summaryOf(incident);
    return `${total(line.stores)} ${total(line.kinds)} ${line.last}`;
  };
  const before = await size();
  return async () => (await size()) !== before;
}

/**
 * @param {number} done
 * @param {number} all
 * @param {string} verb
 * @param {string | false} stalled What to say of it, if it is.
 */
export function progress(done, all, verb, stalled) {
  return [h("progress", { max: all, value: done, "aria-label": "Progress" }), h("p", {}, `${number(done)} of ${number(all)} ${verb}`), stalled && notice("warn", stalled)];
}

/**
 * Follows a request until it is over, until all that is left has long been waiting, or for as long as is given.
 * @param {string} id
 * @param {string} verb
 * @param {Step} step
 */
export async function awaitRequest(id, verb, { signal, show }, longest = Infinity) {
  const began = Date.now();
  let [moved, last] = [began, ""];
  for (;; await pause(POLL, signal)) {
    try {
      const now = await ask("requests/" + id, { signal });
      if (JSON.stringify(now) !== last) [moved, last] = [Date.now(), JSON.stringify(now)];
      const stalled = Date.now() - moved > STALL;
      if (!now.pending || (stalled && now.waiting >= now.pending) || Date.now() - began > longest) return now;
      show(progress(Math.max(now.items - now.pending, 0), now.items, verb,
        stalled && "Nothing has moved for a while, so perhaps no reconciler is running. The request is durable, and you may close this."));
    } catch (error) {
      if (!(error instanceof Refusal && error.passing) || Date.now() - began > longest) throw error;
      show(notice("warn", `The request is durable, but its progress is not known: ${error.message}. Trying again.`));
    }
  }
}

/**
 * @param {string} done Such as "repaired".
 * @returns {import("./dialog.js").Action["follow"]}
 */
export const follower = (done) => async (id, step) => {
  const { failed, pending, items } = await awaitRequest(id, "done", step);
  const groups = { failed: new Group("bad", "Not done"), waiting: new Group("warn", "Still waiting"), done: new Group("plain", "Done") };
  let joined = 0;
  for await (const item of lines(`requests/${id}/items`, { signal: step.signal })) {
    joined = item.joined ?? 0;
    if (item.type !== "item") continue;
    const { op = item.plan, outcome = item.state, reason } = item.last ?? {};
    const good = outcome === "done" || outcome === "skipped" || (hasEnded(item.state) && outcome !== "refused" && outcome !== "escalated");
    groups[item.order?.request === id ? "waiting" : good ? "done" : "failed"].add(item, `${words(op)} ${words(outcome)}${reason ? ": " + reason : ""}`);
  }
  const left = Math.max(failed + pending, groups.failed.count + groups.waiting.count);
  return [
    notice(left || !items ? "warn" : "good", h("strong", {}, left ? `${number(left)} of ${count(items, "key")} not ${done}.` : `${count(items, "key")} ${done}.`)),
    joined > 0 && notice("warn", `${count(joined, "key")} joined after this request, which does not cover them.`),
    render(groups), aside("Request ", h("code", {}, id)),
  ];
};
