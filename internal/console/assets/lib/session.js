// The token, and what it may do. The server decides: this only spares the reader a refusal.

/** @typedef {{name: string, roles: string[], stores?: string[], prefixes?: string[]}} Who */

const SLOT = "memvigil.token";

export const session = {
  token: "",
  /** @type {Who} */
  who: { name: "", roles: [] },
  /** @type {(reason: string) => void} Called when the server no longer takes the token. */
  onRefused: () => {},
};

/** Returns the token that the address carries, which it removes, or else the one that this tab kept. */
export function findToken() {
  if (location.hash.startsWith("#token=")) {
    const [token] = location.hash.slice("#token=".length).split("&");
    history.replaceState(null, "", location.pathname + "#/");
    try {
      return decodeURIComponent(token);
    } catch {
      return token;
    }
  }
  try {
    return sessionStorage.getItem(SLOT) ?? "";
  } catch {
    return "";
  }
}

/** @param {string} token Empty to forget it. */
export function keepToken(token) {
  session.token = token;
  try {
    if (token) sessionStorage.setItem(SLOT, token);
    else sessionStorage.removeItem(SLOT);
  } catch {
    // Storage is blocked, so it lasts until the page is reloaded.
  }
}

export const mayAct = () => session.who.roles.includes("control");
export const maySee = () => mayAct() || session.who.roles.includes("viewer");
export const isBound = () => Boolean(session.who.stores?.length || session.who.prefixes?.length);
export const mayDistrust = () => mayAct() && !isBound();
