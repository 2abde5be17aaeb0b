// Turns a trace, and the witness detector's evidence, into nodes in columns.

/**
 * @typedef {object} Node
 * @property {string} id
 * @property {string} store
 * @property {string} key
 * @property {string} [hash]
 * @property {boolean} [live]
 * @property {string[]} withheld The kinds that hold it.
 * @property {string[]} sources
 * @property {number} served
 * @property {"suspect" | "echo" | "witness"} [role]
 * @property {number} column
 * @property {number} row
 */
/** @typedef {{from: Node, to: Node, kind: "made" | "indirect" | "disputes"}} Edge */
/** @typedef {{store: string, key: string, hash?: string}} Ref */

/** The most contents that are drawn. */
export const MAX_NODES = 60;
/** The kinds that blame a content itself, and not what it was made from. */
const AT_FAULT = ["divergence", "untrusted_source", "contradicted", "frame_compromised", "index_tampered", "index_orphan", "forget_failed"];

/** @param {Ref} ref */
const idOf = ({ store, key, hash }) => JSON.stringify([store, key, hash]);

export class Graph {
  /** @type {Map<string, Node>} */
  nodes = new Map();
  /** @type {Edge[]} */
  edges = [];
  /** Whether there was more than is drawn. */
  cut = false;

  /** @param {Ref} ref */
  #node({ store, key, hash }) {
    const id = idOf({ store, key, hash });
    const node = this.nodes.get(id) ?? { id, store, key, hash, withheld: [], sources: [], served: 0, column: 0, row: 0 };
    this.nodes.set(id, node);
    return node;
  }

  /** @type {(from: Node | undefined, to: Node | undefined, kind: Edge["kind"]) => void} */
  #link = (from, to, kind) => {
    if (!from || !to || from === to) return;
    const known = this.edges.find((edge) => edge.from === from && edge.to === to);
    if (!known) this.edges.push({ from, to, kind });
    else if (kind === "disputes") known.kind = kind;
  };

  /**
   * Takes one line of a trace, and returns false once there is no room.
   * @param {any} line
   */
  add(line) {
    if (line.type === "entry") {
      this.cut ||= this.nodes.size >= MAX_NODES && !this.nodes.has(idOf(line));
      if (this.cut) return false;
      const withheld = line.withheld ?? [];
      Object.assign(this.#node(line), {
        live: line.live, withheld, sources: [...new Set((line.writes ?? []).flatMap((/** @type {any} */ write) => write.source ?? []))],
        role: AT_FAULT.some((kind) => withheld.includes(kind)) ? "suspect" : withheld.includes("tainted") ? "echo" : undefined,
      });
    }
    const node = this.nodes.get(idOf(line));
    if (line.type === "served" && node) node.served += line.count;
    if (line.via) {
      const via = this.nodes.get(idOf(line.via));
      const [from, to] = line.relation === "ancestor" ? [node, via] : [via, node];
      this.#link(from, to, line.indirect ? "indirect" : "made");
    }
    return true;
  }

  /**
   * Marks the sides of a dispute. The evidence names stores, and each holds the same key.
   * @param {{store: string, key: string, kind: string, evidence: any}} verdict
   */
  dispute({ store, key, kind, evidence }) {
    const holder = (/** @type {string} */ name) =>
      [...this.nodes.values()].find((node) => node.store === name && node.key === key && node.live !== false) ?? this.#node({ store: name, key });
    const suspect = this.nodes.get(idOf({ store, key, hash: evidence.content })) ?? Object.assign(holder(store), { hash: evidence.content });
    suspect.role = "suspect";
    if (!suspect.withheld.includes(kind)) suspect.withheld = [...suspect.withheld, kind];
    for (const witness of (evidence.witnesses ?? []).map((/** @type {any} */ one) => holder(one.store))) {
      witness.role ??= "witness";
      this.#link(witness, suspect, "disputes");
    }
    for (const echo of (evidence.echoes ?? []).map(holder)) {
      echo.role = "echo";
      if (!this.edges.some((edge) => edge.to === echo)) this.#link(suspect, echo, "made");
    }
  }

  /** Puts each node to the right of its parents, and near their rows. It returns the columns. */
  arrange() {
    /** @type {Node[][]} */
    const columns = [];
    const seen = new Set();
    const parents = (/** @type {Node} */ node) => this.edges.filter((edge) => edge.to === node).map((edge) => edge.from);
    const placed = new Set();
    const place = (/** @type {Node} */ node) => {
      if (seen.has(node)) return;
      seen.add(node);
      parents(node).forEach(place);
      // A parent that is not placed by now closes a cycle, and its edge runs backwards.
      node.column = Math.max(-1, ...parents(node).filter((parent) => placed.has(parent)).map((parent) => parent.column)) + 1;
      placed.add(node);
      (columns[node.column] ??= []).push(node);
    };
    this.nodes.forEach(place);
    const tallest = Math.max(0, ...columns.map((column) => column.length));
    const pull = (/** @type {Node} */ node) => parents(node).reduce((sum, parent, _, all) => sum + parent.row / all.length, 0);
    for (const column of columns) {
      // Centred while all of it fits on a screen, and from the top past that.
      const top = tallest <= 6 ? (tallest - column.length) / 2 : 0;
      column.sort((a, b) => pull(a) - pull(b) || (a.id < b.id ? -1 : 1)).forEach((node, i) => (node.row = top + i));
    }
    return columns;
  }
}
