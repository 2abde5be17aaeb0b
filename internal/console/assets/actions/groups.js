// Sorts any number of keys under a few headings, and keeps only the first of each.
import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { icon } from "../parts/badge.js";
import { targetName } from "../parts/labels.js";

/** The most keys that are named under one heading. */
const EXAMPLES = 20;

export class Group {
  count = 0;
  /** @type {HTMLElement[]} */
  #lines = [];

  /**
   * @param {import("../parts/badge.js").Tone} tone
   * @param {string} title
   */
  constructor(tone, title) {
    this.tone = tone;
    this.title = title;
  }

  /**
   * @param {{store: string, key?: string, segment?: string}} target
   * @param {string} detail
   */
  add(target, detail) {
    if (this.count++ < EXAMPLES) this.#lines.push(h("li", {}, targetName(target), " ", h("span", { class: "soft small" }, detail)));
  }

  render() {
    return this.count > 0 && h("section", { class: "group " + this.tone },
      h("h3", {}, icon(this.tone), `${this.title} (${number(this.count)})`),
      h("ul", {}, this.#lines, this.count > EXAMPLES && h("li", { class: "soft" }, `and ${number(this.count - EXAMPLES)} more`)));
  }
}

/** @param {Record<string, Group>} groups */
export const render = (groups) => Object.values(groups).map((group) => group.render());
