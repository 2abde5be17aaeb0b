// Each view's address. It is all in the fragment, so keys do not reach a proxy's log by being linked to.

/**
 * @param {string} path
 * @param {Record<string, string | undefined | null | false>} [query]
 */
export function address(path, query = {}) {
  const text = new URLSearchParams(/** @type {string[][]} */ (Object.entries(query).filter(([, value]) => value))).toString();
  return "#/" + path + (text && "?" + text);
}

/** @param {string} id */
export const incidentAddress = (id) => address("incidents/" + encodeURIComponent(id));

/** Returns the parts of the present address. */
export function here() {
  const [, path, query] = /** @type {string[]} */ (location.hash.match(/^#?\/?([^?]*)\??(.*)$/s));
  const [view, id = ""] = path.split("/");
  return { path, view, id, query: Object.fromEntries(new URLSearchParams(query)) };
}

/**
 * The present address, with some of its query changed.
 * @param {Record<string, string | undefined | false>} changes
 */
export const changed = (changes) => address(here().path, { ...here().query, ...changes });
