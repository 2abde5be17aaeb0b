// The controls above a view. They are outside what is refreshed, so typing is never disturbed.
import { h } from "../lib/dom.js";
import { address, changed } from "../lib/address.js";
import { currentStatus } from "../lib/status.js";

/** How long typing must pause before a search is sent. */
const TYPING_PAUSE = 250;
/** Characters that always fit in the server's 4,096 bytes. */
const MAX_SEARCH = 1024;

/**
 * A form whose fields are the address's query.
 * @param {...import("../lib/dom.js").Child} fields
 */
export function filters(...fields) {
  let timer = 0;
  const apply = () => {
    clearTimeout(timer);
    if (!form.isConnected) return;
    const values = [...form.querySelectorAll("input, select")].map((/** @type {any} */ field) =>
      [field.name, field.type === "checkbox" ? field.checked && "true" : field.value]);
    location.replace(changed({ ...Object.fromEntries(values), cursor: "" }));
  };
  const form = h("form", {
    class: "tools row", role: "search",
    oninput: () => { clearTimeout(timer); timer = setTimeout(apply, TYPING_PAUSE); },
    onsubmit: (/** @type {Event} */ event) => { event.preventDefault(); apply(); },
  }, fields);
  return form;
}

/** @param {string} label */
export const searchField = (label) =>
  h("input", { type: "search", name: "q", "aria-label": label, placeholder: label, maxlength: MAX_SEARCH, autocomplete: "off", spellcheck: "false" });

/**
 * @param {string} field
 * @param {string} label
 */
export const checkField = (field, label) => h("label", { class: "row" }, h("input", { type: "checkbox", name: field }), label);

/** A store's name, with those that the server knows as suggestions. */
export function storeField(required = false) {
  const known = h("datalist", { id: "stores" });
  const input = h("input", { name: "store", list: "stores", "aria-label": "Store", placeholder: required ? "Store" : "Any store", required, autocomplete: "off" });
  // A failure shows in the banner, and the field works without suggestions.
  currentStatus().then(({ stores }) => known.append(...stores.map((/** @type {any} */ store) => h("option", { value: store.name }))), () => {});
  return [input, known];
}

/** A form that goes to one key. */
export function keyFinder() {
  const form = h("form", {
    class: "tools row", role: "search",
    onsubmit: (/** @type {Event} */ event) => {
      event.preventDefault();
      location.hash = address("key", /** @type {any} */ (Object.fromEntries(new FormData(form))));
    },
  }, storeField(true),
  h("input", { class: "wide", name: "key", "aria-label": "Key", placeholder: "Key", required: true, autocomplete: "off", spellcheck: "false" }),
  h("button", {}, "Look up"));
  return form;
}

/**
 * Sets the fields from the address, but for the one that is being typed in.
 * @param {Element} tools
 * @param {Record<string, string>} query
 */
export function fillFields(tools, query) {
  for (const field of tools.querySelectorAll("input")) {
    if (field.type === "checkbox") field.checked = query[field.name] === "true";
    else if (field !== document.activeElement) field.value = query[field.name] ?? "";
  }
}
