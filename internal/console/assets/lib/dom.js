// Builds elements. A string only ever becomes a text node, or the value of an attribute.

/** @typedef {Node | string | number | null | undefined | false | Child[]} Child */
/** @typedef {Record<string, any>} Attributes */

// What has no shape of its own, or changes the direction of the text around it.
const UNSEEN = /([\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\u034f\u115f\u1160\u3164\uffa0])/u;

/** The handlers that an element may be given. */
export const EVENTS = ["onclick", "onsubmit", "oninput", "onchange", "onkeydown"];

/** @param {string} character */
function codeOf(character) {
  return "U+" + (character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0");
}

/**
 * Spells out unseen characters, for where there can be no element: a title, a label or a drawing.
 * @param {string} text
 */
export function visible(text) {
  return text.split(UNSEEN).map((part, i) => (i % 2 ? `‹${codeOf(part)}›` : part)).join("");
}

/**
 * Turns children into nodes, with a mark in place of each unseen character.
 * @param {Child} child
 * @returns {Node[]}
 */
export function nodes(child) {
  if (child === null || child === undefined || child === false || child === "") return [];
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child instanceof Node) return [child];
  return String(child).split(UNSEEN).filter(Boolean).map((part) =>
    UNSEEN.test(part) ? h("span", { class: "unseen" }, codeOf(part)) : document.createTextNode(part));
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === undefined || value === null) continue;
    if (EVENTS.includes(name)) Object.assign(element, { [name]: value });
    else if (name === "title" || name === "aria-label") element.setAttribute(name, visible(value));
    else element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} [attributes]
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} [attributes]
 * @param {...Child} children
 */
export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return fill(element, attributes, children.map((child) => (typeof child === "string" ? visible(child) : child)));
}
