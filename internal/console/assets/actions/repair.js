// A repair. Its preview is the reconciler's own dry run, which reads the store.
import { h } from "../lib/dom.js";
import { ask, lines } from "../lib/api.js";
import { count, words } from "../lib/format.js";
import { notice } from "../parts/badge.js";
import { newID } from "./dialog.js";
import { Group, render } from "./groups.js";
import { awaitRequest, follower, sender, subjectName, watchGrowth } from "./requests.js";

/** How long a dry run is waited for, before what there is of it is shown. */
const PREVIEW_WAIT = 15_000;
/** How the reconciler ends the reason of a step that it could not take back. */
const FINAL = "; it could not be undone: ";
const REMOVALS = ["remove", "forget", "erase", "discard"];

/**
 * @param {import("./requests.js").Subject} subject
 * @returns {import("./dialog.js").Action}
 */
export function repair(subject) {
  /** @type {{id: string, outdated: () => Promise<boolean>} | undefined} A dry run that is still under way. */
  let running;
  return {
    title: ["Repair ", subjectName(subject)], verb: "Repair",
    send: sender("repair", subject), follow: follower("repaired"),
    async preview(step) {
      const { id, outdated } = (running ??= { id: newID(), outdated: await watchGrowth(subject) });
      await ask("requests", { signal: step.signal, body: { id, op: "preview", ...subject } });
      const { items, pending } = await awaitRequest(id, "looked at", step, PREVIEW_WAIT);
      if (!pending) running = undefined;
      const groups = newGroups();
      for await (const line of lines(`requests/${id}/items`, { signal: step.signal })) if (line.type === "item") sort(groups, line, id);
      return {
        outdated: () => outdated().then((grown) => { if (grown) running = undefined; return grown; }),
        confirm: items > 0 && `Repair ${count(items, "key")}`,
        content: [
          h("p", {}, "This is a dry run, so nothing has changed yet."),
          groups.unseen.count > 0 && notice("warn", "The dry run has not ended. Press Preview for more of it. A repair also covers the keys that were not looked at."),
          groups.missing.count > 0 && notice("warn", "A missing key may have been erased on request. If so, run ", h("code", {}, "memvigil erase"), " for it first."),
          render(groups),
        ],
      };
    },
  };
}

/** What a person may regret comes first. */
function newGroups() {
  return {
    missing: new Group("warn", "Missing, and would be brought back"), removed: new Group("warn", "Would be removed"),
    final: new Group("bad", "Could not be undone"), changed: new Group("info", "Would be repaired"),
    stuck: new Group("bad", "Cannot be repaired"), left: new Group("plain", "Would wait, or be left as they are"),
    unseen: new Group("plain", "Not looked at yet"),
  };
}

/**
 * @param {ReturnType<typeof newGroups>} groups
 * @param {any} item
 * @param {string} id The dry run's.
 */
function sort(groups, item, id) {
  if (item.preview?.request !== id) return groups.unseen.add(item, "planned: " + words(item.plan));
  const { op, outcome, reason = "" } = item.preview;
  const [why, final] = reason.split(FINAL);
  const detail = words(op) + (why && ": " + why);
  if (outcome === "escalated" || outcome === "refused") return groups.stuck.add(item, detail);
  if (outcome === "skipped" || outcome === "deferred") return groups.left.add(item, detail);
  const divergence = item.findings?.findLast((/** @type {any} */ finding) => !finding.closed && finding.kind === "divergence");
  groups[REMOVALS.includes(op) ? "removed" : op === "restore" && divergence?.reason === "missing" ? "missing" : "changed"].add(item, detail);
  if (final) groups.final.add(item, final);
}
