// Follows server-sent events. `EventSource` cannot send a token, so this reads them with `fetch`.

import { request } from "./api.js";

/** The server sends a comment every 15 s. */
const SILENCE_MS = 45_000;
const LONGEST_RETRY_MS = 4000;

/** @param {number} ms */
export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

/**
 * Reconnects until `signal` aborts. A hidden tab lets go of its streams, since a browser gives all tabs
 * together only six connections to a server.
 * @template Item
 * @param {() => string} path
 * @param {AbortSignal} signal
 * @param {(items: Item[]) => void} receive
 * @param {(connected: boolean) => void} [report]
 */
export async function follow(path, signal, receive, report) {
  let retryMs = 250;
  while (!signal.aborted) {
    if (document.hidden) {
      await new Promise((resume) => document.addEventListener("visibilitychange", resume, { once: true }));
      continue;
    }
    const attempt = new AbortController();
    const giveUp = () => attempt.abort();
    document.addEventListener("visibilitychange", giveUp, { signal: attempt.signal });
    signal.addEventListener("abort", giveUp, { signal: attempt.signal });
    let silence = setTimeout(giveUp, SILENCE_MS);
    try {
      const response = await request("GET", path(), { signal: attempt.signal });
      report?.(true);
      retryMs = 250;
      for await (const items of batches(response)) {
        clearTimeout(silence);
        silence = setTimeout(giveUp, SILENCE_MS);
        receive(items);
        // A backlog would otherwise keep clicks and painting waiting.
        await pause(0);
      }
    } catch {
      // Whatever broke it, the cure is to connect again.
    }
    clearTimeout(silence);
    giveUp();
    if (signal.aborted || document.hidden) continue;
    report?.(false);
    await pause(retryMs);
    retryMs = Math.min(retryMs * 2, LONGEST_RETRY_MS);
  }
}

/** Hostler puts each item on one `data` line. @param {Response} response */
async function* batches(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (reader) {
    const { value, done } = await reader.read();
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop() ?? "";
    yield lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice(5)));
  }
}
