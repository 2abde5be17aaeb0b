// Starts the console: signs in, and then shows the frame.
import { ask, Refusal } from "./lib/api.js";
import { sentence } from "./lib/format.js";
import { findToken, keepToken, maySee, session } from "./lib/session.js";
import { showFrame } from "./parts/frame.js";
import { showSignIn } from "./views/signin.js";

/** Ends all that runs for the present token. */
let signedIn = new AbortController();

/** @param {string} [reason] */
function signOut(reason) {
  signedIn.abort();
  session.onRefused = () => {};
  keepToken("");
  showSignIn(signIn, reason);
}

/**
 * @param {string} token
 * @returns {Promise<string | undefined>} Why not, if it failed.
 */
async function signIn(token) {
  if (!/^[ -~]+$/.test(token)) return "That is not a token: it may have only printable ASCII characters.";
  signedIn.abort();
  session.onRefused = () => {};
  session.token = token;
  try {
    session.who = await ask("whoami");
  } catch (error) {
    // A reload during an outage must not cost the token.
    if (!(error instanceof Refusal && error.passing)) keepToken("");
    return sentence(/** @type {Error} */ (error).message);
  }
  if (!maySee()) {
    keepToken("");
    return `This token has the role ${session.who.roles.join(" and ")}, which cannot see the console. Use a viewer or control token.`;
  }
  keepToken(token);
  session.onRefused = (reason) => signOut("You were signed out. " + sentence(reason));
  signedIn = new AbortController();
  showFrame(() => signOut(), signedIn.signal);
  return undefined;
}

async function start() {
  const token = findToken();
  if (!token) return signOut();
  const reason = await signIn(token);
  if (reason) showSignIn(signIn, reason, session.token);
}

addEventListener("hashchange", (event) => {
  if (!location.hash.startsWith("#token=")) return;
  event.stopImmediatePropagation();
  start();
});
start();
