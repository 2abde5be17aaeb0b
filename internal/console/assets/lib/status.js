// The server's status, which the frame and several views share.
import { ask } from "./api.js";
import { session } from "./session.js";

/** A server that hangs must not leave an old green on the page for long. */
const PATIENCE = 12_000;
/** How long one answer serves everyone who asks. */
const SHARED = 1000;

/** @type {{token: string, until: number, reply: Promise<any>} | undefined} */
let last;

export function currentStatus() {
  if (!last || last.token !== session.token || Date.now() > last.until) {
    const call = { token: session.token, until: Infinity, reply: ask("status", { patience: PATIENCE }) };
    call.reply.then(() => (call.until = Date.now() + SHARED), () => (call.until = 0));
    last = call;
  }
  return last.reply;
}
