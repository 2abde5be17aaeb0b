// Waiting and repeating.

/** The least time between two refreshes. */
const EVERY = 2000;
/** A slow answer is asked for less often, so that open consoles take a small share of the server. */
const REST_FACTOR = 4;

/**
 * Resolves after a time, or at once when the signal aborts.
 * @param {number} milliseconds
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export function pause(milliseconds, signal) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal.aborted ? 0 : milliseconds);
    signal.addEventListener("abort", end);
  });
}

/** Has everything on the page ask the server again now. */
export function refresh() {
  dispatchEvent(new Event("memvigil:refresh"));
}

/**
 * Runs work now and again until the signal aborts, one run at a time.
 * @param {() => Promise<void>} work
 * @param {AbortSignal} signal
 * @param {number} [longest] The longest rest.
 */
export async function repeat(work, signal, longest = 30_000) {
  let wake = new AbortController();
  addEventListener("memvigil:refresh", () => wake.abort(), { signal });
  signal.addEventListener("abort", () => wake.abort());
  while (!signal.aborted) {
    wake = new AbortController();
    const began = performance.now();
    await work();
    await pause(Math.min(Math.max(EVERY, REST_FACTOR * (performance.now() - began)), longest), wake.signal);
  }
}
