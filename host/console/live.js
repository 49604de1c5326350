// Keeps views current. A change only marks them stale, so a flood of changes costs a few requests a second.

import { follow, pause } from "./stream.js";

/** @import { Change } from "./types.js" */

const REST_MS = 400;
/** For what no change announces, such as notices, and for a hidden tab, which has no stream. */
const POLL_MS = 5000;

/** @type {Set<(changes: Change[]) => void>} */
const watchers = new Set();

/** @param {Change[]} changes */
function announce(changes) {
  for (const watcher of watchers) watcher(changes);
}

/** @param {AbortSignal} signal @param {(connected: boolean) => void} report */
export function connect(signal, report) {
  const poll = setInterval(() => announce([{ type: "missed" }]), POLL_MS);
  signal.addEventListener("abort", () => clearInterval(poll));
  follow(
    () => "v1/changes",
    signal,
    announce,
    (connected) => {
      report(connected);
      if (connected) announce([{ type: "missed" }]);
    },
  );
}

/**
 * Calls `refresh` now and after each change that matters, one call at a time. Gives a way to ask for another.
 * @param {AbortSignal} signal
 * @param {(change: Change) => boolean} matters
 * @param {() => Promise<void>} refresh
 * @param {(error: unknown) => void} [report] Gets `null` after a success.
 */
export function keepFresh(signal, matters, refresh, report) {
  let isStale = false;
  let isBusy = false;
  async function ask() {
    isStale = true;
    if (isBusy) return;
    isBusy = true;
    while (isStale && !signal.aborted) {
      isStale = false;
      const error = await refresh().then(
        () => null,
        (error) => error,
      );
      report?.(error);
      await pause(REST_MS);
    }
    isBusy = false;
  }
  /** @param {Change[]} changes */
  const watcher = (changes) => changes.some((change) => change.type === "missed" || matters(change)) && ask();
  watchers.add(watcher);
  signal.addEventListener("abort", () => watchers.delete(watcher));
  ask();
  return ask;
}
