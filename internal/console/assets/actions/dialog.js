// Takes an action through its preview, its confirmation and its outcome.
import { h } from "../lib/dom.js";
import { Refusal } from "../lib/api.js";
import { sentence } from "../lib/format.js";
import { patch } from "../lib/patch.js";
import { refresh } from "../lib/poll.js";
import { notice } from "../parts/badge.js";
import { aside } from "../parts/layout.js";

/** @typedef {import("../lib/dom.js").Child} Child */
/** @typedef {{signal: AbortSignal, show: (content: Child) => void}} Step */
/**
 * @typedef {object} Preview
 * @property {Child} content
 * @property {string | false} confirm The button's text, or false if there is nothing to do.
 * @property {() => Promise<boolean>} [outdated] Whether the action would now cover more than was shown.
 */
/**
 * @typedef {object} Action
 * @property {Child} title
 * @property {string} verb
 * @property {boolean} [danger]
 * @property {boolean} [noteless] The server records no note of it.
 * @property {HTMLElement} [fields] Its inputs. A change to one voids the preview.
 * @property {(step: Step) => Promise<Preview>} preview
 * @property {(id: string, note: string) => Promise<unknown>} send May be called again with the same id.
 * @property {(id: string, step: Step) => Promise<Child>} follow Returns the outcome.
 */

const MAX_NOTE_BYTES = 1000;

/** Not randomUUID, which a page on plain HTTP lacks. */
export function newID() {
  return "console-" + Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @param {Action} action */
export function openDialog(action) {
  if (!document.querySelector("dialog")) new Dialog(action).open();
}

class Dialog {
  /** One for the life of the dialog, so that the server acts once however often it is sent. */
  id = newID();
  /** @type {Preview | undefined} Set only while it may be confirmed. */
  shown;
  /** Once sent, it may have been done, so nothing in it may change. */
  sent = false;
  rechecked = false;
  work = new AbortController();
  content = h("div", { class: "stack" });
  problem = h("div", { class: "stack", role: "alert" });
  note = h("input", { name: "note", autocomplete: "off", placeholder: "Such as a ticket. It is kept for ever, so name nobody." });
  noting = h("label", { class: "field" }, h("span", {}, "Note (optional)"), this.note);
  cancel = h("button", { type: "button", onclick: (/** @type {MouseEvent} */ event) => event.detail < 2 && this.element.close() }, "Cancel");
  again = h("button", { type: "button", onclick: (/** @type {MouseEvent} */ event) => event.detail < 2 && this.preview() }, "Preview");

  /** @param {Action} action */
  constructor(action) {
    this.action = action;
    this.noting.hidden = Boolean(action.noteless);
    // The second half of a double click is no decision.
    const onclick = (/** @type {MouseEvent} */ event) => event.detail < 2 && this.confirm();
    this.button = h("button", { type: "button", id: "confirm", class: action.danger ? "danger" : "primary", onclick });
    this.body = h("div", { class: "body stack", tabindex: "0", role: "group", "aria-label": "Preview and outcome" },
      action.fields, h("div", { "aria-live": "polite" }, this.content));
    this.element = h("dialog", { "aria-labelledby": "dialog-title" },
      h("h2", { id: "dialog-title" }, action.title), this.body,
      h("div", { class: "stack" }, this.problem, this.noting, h("div", { class: "row buttons" }, this.cancel, this.again, this.button)));
  }

  open() {
    const { element, action: { fields } } = this;
    element.addEventListener("close", () => {
      this.work.abort();
      element.remove();
      if (document.activeElement === document.body) document.querySelector("main")?.focus({ preventScroll: true });
      refresh();
    });
    addEventListener("hashchange", () => element.close(), { once: true });
    fields?.addEventListener("input", () => this.begin().show(aside("Press Enter, or Preview, to see what this would change.")));
    fields?.addEventListener("keydown", (event) => event.key === "Enter" && !this.sent && this.preview());
    document.body.append(element);
    element.showModal();
    (fields?.querySelector("input") ?? this.body).focus();
    this.preview();
  }

  /** Ends the step under way, and takes back the leave to confirm. */
  begin() {
    this.work.abort();
    const { signal } = (this.work = new AbortController());
    this.offer(undefined);
    patch(this.problem, []);
    return { signal, show: (/** @type {Child} */ content) => void (signal.aborted || patch(this.content, content)) };
  }

  /** @param {Preview | undefined} preview */
  offer(preview) {
    this.shown = preview?.confirm ? preview : undefined;
    patch(this.button, preview?.confirm || this.action.verb);
    // Not disabled, which would drop the focus.
    this.button.ariaDisabled = String(!this.shown);
  }

  /** @param {...Child} content */
  complain(...content) {
    patch(this.problem, notice("bad", content));
  }

  async preview() {
    const step = this.begin();
    step.show(aside("Working out what would change…"));
    try {
      const preview = await this.action.preview(step);
      if (step.signal.aborted) return;
      step.show(preview.content);
      this.offer(preview);
    } catch (error) {
      step.show(notice("bad", h("strong", {}, "There is no preview. "), sentence(/** @type {Error} */ (error).message)));
    }
  }

  async confirm() {
    const { shown, note } = this;
    if (!shown) return;
    if (new TextEncoder().encode(note.value).length > MAX_NOTE_BYTES) return this.complain(`The note is over the limit of ${MAX_NOTE_BYTES} bytes.`);
    const step = this.begin();
    try {
      // Only once, or an incident that keeps growing could never be acted on.
      if (!this.sent && !this.rechecked && await shown.outdated?.()) {
        this.rechecked = true;
        await this.preview();
        return patch(this.problem, notice("warn", "More was found since the preview, so nothing was done. This is the new preview. What is found before you confirm is covered too."));
      }
      if (step.signal.aborted) return;
      this.freeze();
      await this.action.send(this.id, note.value);
    } catch (error) {
      const passing = error instanceof Refusal && error.passing;
      this.offer(passing ? { ...shown, confirm: "Try again" } : undefined);
      return this.complain(h("strong", {}, passing ? "It is not known whether this was done. " : "This was refused. "),
        sentence(/** @type {Error} */ (error).message), passing && " Trying again is safe: it will not be done twice.");
    }
    await this.follow(step);
  }

  freeze() {
    this.sent = this.again.hidden = true;
    this.cancel.textContent = "Close";
    for (const input of this.element.querySelectorAll("input")) input.readOnly = true;
  }

  /** @param {Step} step */
  async follow(step) {
    this.button.hidden = this.noting.hidden = true;
    this.cancel.focus();
    step.show(aside("Sent. It will be carried out whether or not this stays open."));
    try {
      step.show(await this.action.follow(this.id, step));
    } catch (error) {
      step.show(notice("warn", h("strong", {}, "It is logged and will be carried out, but its outcome is not known. "), sentence(/** @type {Error} */ (error).message)));
    }
    refresh();
  }
}
