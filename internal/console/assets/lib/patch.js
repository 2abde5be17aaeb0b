// Brings what is on the page up to date in place, so that focus, selection and scrolling survive a refresh.
import { EVENTS, nodes } from "./dom.js";

/**
 * An element with data-key is only ever matched with one that has the same, so
 * a focused button cannot come to stand for another row.
 * @param {Element} parent
 * @param {import("./dom.js").Child} content
 */
export function patch(parent, content) {
  const focused = document.activeElement;
  const inside = focused instanceof Element && focused !== parent && parent.contains(focused);
  merge(parent, nodes(content));
  if (!inside || document.activeElement === focused) return;
  const next = focused.isConnected ? focused : parent.closest("[tabindex]");
  /** @type {HTMLElement | null} */ (next)?.focus({ preventScroll: true });
}

/** @param {Node} node */
function identity(node) {
  return node.nodeName + " " + (node instanceof Element ? node.getAttribute("data-key") ?? "" : "");
}

/**
 * @param {Node} parent
 * @param {Node[]} wanted
 */
function merge(parent, wanted) {
  const old = Map.groupBy(parent.childNodes, identity);
  const kept = wanted.map((node) => {
    const match = old.get(identity(node))?.shift();
    return match ? update(match, node) : node;
  });
  for (const rest of old.values()) rest.forEach((node) => node.remove());
  let at = parent.firstChild;
  for (const node of kept) {
    if (node === at) at = at.nextSibling;
    else parent.insertBefore(node, at);
  }
}

/**
 * @param {Node} node
 * @param {Node} like
 */
function update(node, like) {
  if (!(node instanceof Element && like instanceof Element)) {
    if (node.nodeValue !== like.nodeValue) node.nodeValue = like.nodeValue;
    return node;
  }
  for (const name of node.getAttributeNames()) {
    // Whether a details element is open is the reader's choice.
    if (!like.hasAttribute(name) && name !== "open") node.removeAttribute(name);
  }
  for (const { name, value } of like.attributes) {
    if (node.getAttribute(name) !== value && name !== "open") node.setAttribute(name, value);
  }
  for (const name of EVENTS) Reflect.set(node, name, Reflect.get(like, name));
  merge(node, [...like.childNodes]);
  return node;
}
