// Distrusting a source. Its preview is the server's dry run.
import { h } from "../lib/dom.js";
import { address } from "../lib/address.js";
import { ask, lines } from "../lib/api.js";
import { count, name, sentence } from "../lib/format.js";
import { pause } from "../lib/poll.js";
import { notice } from "../parts/badge.js";
import { aside } from "../parts/layout.js";
import { Group, render } from "./groups.js";
import { POLL, progress, STALL } from "./requests.js";

/** @typedef {{source: string, since?: string}} Rule */

/**
 * @param {Rule} rule
 * @param {AbortSignal} signal
 */
async function dryRun(rule, signal) {
  const groups = { own: new Group("warn", "Came from it, and would be withheld"), made: new Group("warn", "Made from those, and would be withheld") };
  /** @type {string[]} */
  const warnings = [];
  let totals;
  for await (const line of lines("trust/dry-run", { signal, query: { ...rule, trusted: false }, warn: (warning) => warnings.push(warning) })) {
    totals = line.totals;
    if (line.type !== "entry") continue;
    if (line.why === "tainted") groups.made.add(line, line.via ? `through ${line.via.store} ${line.via.key}` : "");
    else groups.own.add(line, "");
  }
  return { groups, totals, warnings, entries: groups.own.count + groups.made.count };
}

/**
 * @param {string} [given] A source that was clicked on.
 * @returns {import("./dialog.js").Action}
 */
export function distrust(given) {
  const source = h("input", { name: "source", placeholder: "Such as tool:crawler, or web:* for all that start alike", autocomplete: "off", spellcheck: "false" });
  const since = h("input", { name: "since", type: "datetime-local", step: 1 });
  /** @type {Rule} What was last previewed, which is what is sent. */
  let rule;
  let expected = 0;
  return {
    // A given source is not put in a field, which would drop its line breaks.
    title: ["Distrust ", given ? name(given) : "a source"], verb: "Distrust", danger: true, noteless: true,
    fields: h("div", { class: "stack tight" }, !given && h("label", { class: "field" }, h("span", {}, "Source"), source),
      h("label", { class: "field" }, h("span", {}, "Only its writes since (UTC, optional)"), since)),
    async preview({ signal }) {
      if (since.validity.badInput) return { confirm: false, content: notice("bad", "The time is not whole. Finish it, or clear it.") };
      const asked = { source: given ?? source.value.trim(), since: since.value ? new Date(since.value + "Z").toISOString() : undefined };
      if (!asked.source) return { confirm: false, content: aside("Name a source, then press Enter to see what would be withheld.") };
      const { groups, totals, warnings, entries } = await dryRun(asked, signal);
      signal.throwIfAborted();
      [rule, expected] = [asked, entries];
      return {
        confirm: entries ? `Distrust, and withhold ${count(entries, "entry", "entries")}` : "Distrust",
        content: [
          h("p", {}, entries ? "This is a dry run. " : "Nothing that is held now would be newly withheld. ", "What it writes from now on is withheld too, until you run ", h("code", {}, "memvigil trust"), "."),
          asked.source.endsWith("*") && notice("warn", "The * at the end covers every source that starts alike."),
          warnings.map((warning) => notice("warn", sentence(warning.replace(/^\w+: /, "")))),
          totals.cut_off && notice("warn", "There is more than this: ", totals.cut_off),
          render(groups),
          totals.unchanged > 0 && aside(`Already withheld for another cause: ${count(totals.unchanged, "entry", "entries")}.`),
        ],
      };
    },
    send: (id) => ask("events", { body: { type: "trust", id, ...rule, trusted: false } }),
    follow: (_, step) => follow(rule, expected, step),
  };
}

/**
 * Repeats the dry run, which lists less as the holds spread.
 * @param {Rule} rule
 * @param {number} expected
 * @param {import("./dialog.js").Step} step
 */
async function follow(rule, expected, { signal, show }) {
  const link = h("a", { href: address("incidents", { q: rule.source }) }, "See its incident");
  let [left, moved] = [expected, Date.now()];
  while (left > 0 && Date.now() - moved < 4 * STALL) {
    const began = Date.now();
    const { entries } = await dryRun(rule, signal);
    if (entries !== left) [left, moved] = [entries, Date.now()];
    show(progress(Math.max(expected - left, 0), expected, "withheld", false));
    if (left > 0) await pause(POLL + Date.now() - began, signal);
  }
  if (left > 0) return notice("warn", h("strong", {}, "The source is distrusted. "), `Not yet withheld: ${count(left, "entry", "entries")}. The pipeline may be behind, or their store only observes. `, link);
  return notice("good", h("strong", {}, "The source is distrusted. "), expected > 0 && [`${count(expected, "entry", "entries")} withheld. `, link]);
}
