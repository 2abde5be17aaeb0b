// The buttons that change something. A viewer gets none.
import { h } from "../lib/dom.js";
import { mayAct, mayDistrust } from "../lib/session.js";
import { aside } from "../parts/layout.js";
import { accept } from "./accept.js";
import { openDialog } from "./dialog.js";
import { distrust } from "./distrust.js";
import { repair } from "./repair.js";
import { undo } from "./undo.js";

/**
 * @param {string} text
 * @param {() => import("./dialog.js").Action} action
 * @param {string} [kind]
 */
const button = (text, action, kind) =>
  h("button", { type: "button", class: kind, "data-key": text, "aria-haspopup": "dialog", onclick: () => openDialog(action()) }, text + "…");

/**
 * @param {import("./requests.js").Subject} subject
 * @param {{open: boolean, undoable: boolean}} state
 */
export function actionButtons(subject, { open, undoable }) {
  return mayAct() && [
    open && [button("Repair", () => repair(subject), "primary"), button("Accept", () => accept(subject))],
    undoable && button("Undo", () => undo(subject)),
  ];
}

/** @param {string} [source] */
export function distrustButton(source) {
  if (mayDistrust()) return button(source ? "Distrust" : "Distrust a source", () => distrust(source));
  return !source && aside(mayAct() ? "To distrust a source takes a token that is bound to no store or prefix." : "A viewer's token cannot change anything.");
}

export function roleNotice() {
  return !mayAct() && aside("You are signed in as a viewer, so you cannot repair, accept, undo or distrust. That takes a token with the role control.");
}
