// The pieces that views share.

import { Refusal } from "./api.js";
import { fill, h, sync } from "./dom.js";

/** @import { Child } from "./dom.js" */

/** @type {Record<string, string>} */
const TONES = {
  up: "good",
  loaded: "good",
  completed: "good",
  approved: "good",
  running: "busy",
  starting: "busy",
  waiting_approval: "warn",
  pending: "warn",
  degraded: "warn",
  stale: "warn",
  skipped: "warn",
  down: "bad",
  rejected: "bad",
  failed: "bad",
  denied: "bad",
};

/** @param {string} state */
export const wordsFor = (state) => (state === "waiting_approval" ? "needs approval" : state);

/** @param {string} state */
export const badge = (state) => h("span", `badge ${TONES[state] ?? ""}`, wordsFor(state));

/** @param {string} text @param {string} tone */
export const tag = (text, tone = "") => h("span", `tag ${tone}`, text);

/** @param {Record<string, string>} labels */
export const labelTags = (labels) => Object.entries(labels).map(([key, value]) => tag(`${key}:${value}`));

/** The only way to a link. It stays within the console. @param {string} path @param {string} look @param {(Child | Child[])[]} children */
export const link = (path, look, ...children) => h("a", { href: `#/${path}`, class: look }, ...children);

/** @param {string} title @param {Child[]} actions */
export const heading = (title, ...actions) => h("header", "heading", h("h1", {}, title), h("div", "actions", actions));

/** @param {string} title @param {(Child | Child[])[]} children */
export const section = (title, ...children) => h("section", { "aria-label": title }, h("h2", {}, title), ...children);

/** @param {string} title @param {string} advice */
export const empty = (title, advice) => h("div", "empty", h("strong", {}, title), h("p", {}, advice));

export const loading = () => h("div", { class: "empty loading", role: "status" }, "Loading…");

/** @param {string} tone @param {(Child | Child[])[]} children */
export const callout = (tone, ...children) => h("div", `callout ${tone}`, ...children);

/** @param {string} label @param {HTMLElement} control */
export const field = (label, control) => h("label", "field", h("span", {}, label), control);

/** Leaves out the facts with no value. @param {Record<string, Child | Child[]>} entries */
export function facts(entries) {
  const known = Object.entries(entries).filter(([, value]) => [value].flat().some(Boolean));
  return h(
    "dl",
    "facts",
    known.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}

/** The inbox's page, with one approval open if there is an `id`. @param {URLSearchParams} query */
export const inboxPath = (query, id = "") => `approvals${id && `/${id}`}${query.size ? `?${query}` : ""}`;

/** @param {string} path @param {URLSearchParams} query @param {string | null} next */
export function pager(path, query, next, [start, onward] = ["Newest", "Older"]) {
  const rest = [...query].filter(([name]) => name !== "cursor");
  return h(
    "div",
    "actions pager",
    query.has("cursor") && link(`${path}?${new URLSearchParams(rest)}`, "button", start),
    next && link(`${path}?${new URLSearchParams([...rest, ["cursor", next]])}`, "button", onward),
  );
}

/** A place for the latest error. One that is shown ends the loading states beside it. */
export function problems() {
  const element = h("div", { class: "problems", role: "alert" });
  /** @param {unknown} error */
  function report(error) {
    if (!error) return fill(element);
    const message = error instanceof Error ? error.message : String(error);
    const hint = error instanceof Refusal && error.hint;
    sync(element, [message], () => callout("bad", h("strong", {}, message), hint && h("p", {}, hint)));
  }
  return { element, report };
}
