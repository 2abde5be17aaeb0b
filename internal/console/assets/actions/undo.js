// An undo. Its preview is the record of what each repair changed.
import { h } from "../lib/dom.js";
import { count, words } from "../lib/format.js";
import { Group, render } from "./groups.js";
import { follower, itemsOf, sender, subjectName } from "./requests.js";

/** @param {string} [hash] */
const content = (hash) => (hash ? hash.slice(0, 12) : "no entry");

/**
 * @param {import("./requests.js").Subject} subject
 * @returns {import("./dialog.js").Action}
 */
export function undo(subject) {
  return {
    title: ["Undo the repair of ", subjectName(subject)], verb: "Undo", danger: true,
    send: sender("undo", subject), follow: follower("put back"),
    async preview({ signal }) {
      const groups = { back: new Group("warn", "Would be put back"), final: new Group("bad", "Cannot be undone") };
      for await (const item of itemsOf(subject, signal)) {
        const { changed, aside } = item;
        if (aside) groups.back.add(item, "from the side table");
        else if (!changed) continue;
        else if (changed.final) groups.final.add(item, changed.final);
        else groups.back.add(item, `the ${words(changed.op)} is taken back: ${content(changed.after)} becomes ${content(changed.before)}`);
        // Of a key's repairs, only the latest can be undone.
        if (subject.key) break;
      }
      const keys = groups.back.count;
      return {
        confirm: keys > 0 && `Undo ${count(keys, "key")}`,
        content: [
          h("p", {}, keys ? "What the repair replaced goes back into the store, and is withheld again. A key that has changed since, or whose old content has left the vault, is left alone."
            : "There is nothing that can be undone."),
          render(groups),
        ],
      };
    },
  };
}
