// Draws a lineage graph. Each role has a word, a sign and a border of its own.
import { h, svg, visible } from "../lib/dom.js";
import { address } from "../lib/address.js";
import { count, shorten } from "../lib/format.js";

/** @typedef {import("../lib/graph.js").Node} Node */

const [WIDTH, HEIGHT, ACROSS, DOWN, MARGIN] = [232, 92, 320, 112, 16];
/** The characters that fit on a node's line. */
const LINE = 26;

export const ROLES = {
  suspect: { tone: "bad", sign: "▲", meaning: "is itself at fault" },
  echo: { tone: "warn", sign: "◆", meaning: "was made from bad content, so its agreement counts for nothing" },
  witness: { tone: "info", sign: "●", meaning: "holds another claim, and did not get it from the suspect" },
};

/** @param {Node} node */
const corner = (node) => [MARGIN + node.column * ACROSS, MARGIN + node.row * DOWN];

/** @param {Node} node */
export function standing({ withheld, live }) {
  return withheld.length ? "withheld: " + withheld.join(", ") : live === false ? "replaced or removed" : "not withheld";
}

/**
 * @param {Node} node
 * @param {boolean} asked Whether it is of the key that the page is about.
 */
function box(node, asked) {
  const { id, store, key, role, sources, served, live } = node;
  const [x, y] = corner(node);
  const fit = (/** @type {string} */ text, most = LINE) => shorten(visible(text), most);
  const detail = [served > 0 && count(served, "read") + " served", sources.length > 0 && "from " + sources.join(", ")].filter(Boolean).join(", ");
  const label = [role, `${store} ${key}`, standing(node), detail].filter(Boolean).join("; ");
  const classes = ["node", role, role ? ROLES[role].tone : "plain", live === false && "past", asked && "asked"];
  return svg("a", {
    href: address("key", { store, key }), class: classes.filter(Boolean).join(" "), transform: `translate(${x} ${y})`,
    "aria-label": label, "data-key": id, "data-column": node.column, "data-row": node.row,
  },
  svg("title", {}, label),
  svg("rect", { class: "ring", x: -4, y: -4, width: WIDTH + 8, height: HEIGHT + 8, rx: 12 }),
  svg("rect", { class: "box", width: WIDTH, height: HEIGHT, rx: role === "witness" ? 22 : 8 }),
  svg("text", { x: 14, y: 22, class: "store" }, fit(store, role ? 17 : LINE)),
  role && svg("text", { x: WIDTH - 14, y: 22, class: "role" }, `${ROLES[role].sign} ${role}`),
  svg("text", { x: 14, y: 42, class: "key" }, fit(key)),
  svg("text", { x: 14, y: 62, class: "detail" }, fit(standing(node), 34)),
  svg("text", { x: 14, y: 78, class: "detail" }, fit(detail, 34)));
}

/** @param {import("../lib/graph.js").Edge} edge */
function arrow({ from, to, kind }) {
  const [x1, y1, x2, y2] = [corner(from)[0] + WIDTH, corner(from)[1] + HEIGHT / 2, corner(to)[0] - 3, corner(to)[1] + HEIGHT / 2];
  const bend = (ACROSS - WIDTH) / 2;
  return svg("g", { class: "edge " + kind },
    svg("path", { d: `M${x1} ${y1}C${x1 + bend} ${y1} ${x2 - bend} ${y2} ${x2} ${y2}`, "marker-end": "url(#arrow)" }),
    kind !== "made" && svg("text", { x: (x1 + x2) / 2, y: (y1 + y2) / 2 - 8 }, kind));
}

/** @param {KeyboardEvent} event */
function moveFocus(event) {
  const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  const from = /** @type {SVGElement} */ (event.target);
  if (!step || event.altKey || !from.matches(".node")) return;
  /** @type {(node: SVGElement, axis: string) => number} */
  const offset = (node, axis) => Number(node.dataset[axis]) - Number(from.dataset[axis]);
  const all = /** @type {SVGElement[]} */ ([.../** @type {Element} */ (event.currentTarget).querySelectorAll(".node")]);
  const [next] = all.filter((node) => offset(node, "column") === step[0] && (step[0] !== 0 || offset(node, "row") * step[1] > 0))
    .sort((a, b) => Math.abs(offset(a, "row")) - Math.abs(offset(b, "row")));
  next?.focus();
  event.preventDefault();
}

/**
 * @param {import("../lib/graph.js").Graph} graph
 * @param {(node: Node) => boolean} asked
 */
export function drawing(graph, asked) {
  const columns = graph.arrange();
  const width = 2 * MARGIN + WIDTH + (columns.length - 1) * ACROSS;
  const height = 2 * MARGIN + HEIGHT + (Math.max(...columns.map((column) => column.length)) - 1) * DOWN;
  return h("div", { class: "graph", onkeydown: moveFocus },
    svg("svg", { width, height, role: "group", "aria-label": "Lineage, from parents on the left. The arrow keys move between contents." },
      svg("defs", {}, svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" },
        svg("path", { d: "M0 0l8 4-8 4z" }))),
      svg("g", { "aria-hidden": "true" }, graph.edges.map(arrow)),
      columns.flat().map((node) => box(node, asked(node)))));
}

export function legend() {
  return h("ul", { class: "legend small" }, Object.entries(ROLES).map(([role, { tone, sign, meaning }]) =>
    h("li", { class: tone }, h("strong", {}, `${sign} ${role}`), " ", meaning)));
}
