import { h } from "../lib/dom.js";
import { notice } from "../parts/badge.js";
import { aside } from "../parts/layout.js";

/**
 * @param {(token: string) => Promise<string | undefined>} signIn Returns why not.
 * @param {string} [reason] Why the reader is here.
 * @param {string} [kept] A token that could not be checked, to try again.
 */
export function showSignIn(signIn, reason, kept = "") {
  const problem = h("div", { class: "stack", role: "alert" }, reason && notice("bad", reason));
  const token = h("input", { type: "password", id: "token", required: true, autocomplete: "off" });
  token.value = kept;
  let busy = false;
  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    if (busy) return;
    busy = true;
    const refused = await signIn(token.value.trim());
    busy = false;
    if (!refused) return;
    problem.replaceChildren(notice("bad", refused));
    token.select();
  }
  document.title = "Sign in · memvigil";
  document.body.replaceChildren(h("main", { class: "door" },
    h("div", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), "memvigil"),
    h("form", { class: "card stack", onsubmit: submit },
      h("h1", {}, "Sign in"),
      problem,
      h("label", { class: "field" }, h("span", {}, "Token"), token),
      h("button", { class: "primary" }, "Sign in"),
      aside("Use a viewer or control token from ", h("code", {}, "memvigil token create"), ", or ", h("code", {}, "admin.token"),
        " in the data folder. It is kept in this tab, until you close it or sign out."))));
  token.focus();
}
