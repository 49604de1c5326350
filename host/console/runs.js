// The list of runs. Its filters are part of the address.

import { get } from "./api.js";
import { h, onSubmit, sync } from "./dom.js";
import { duration, when } from "./format.js";
import { keepFresh } from "./live.js";
import { badge, empty, field, heading, labelTags, link, loading, pager, problems, wordsFor } from "./parts.js";
import { excerpt } from "./text.js";

/** @import { Run, RunPage, Visit } from "./types.js" */

const STATUSES = ["queued", "waiting_approval", "running", "completed", "failed", "cancelled"];

/** @param {Visit} visit */
export function runs({ signal, query }) {
  const problem = problems();
  const list = h("div", "card rows", loading());
  const pages = h("div");
  const none = query.size
    ? empty("No run matches", "Try fewer filters.")
    : empty("No runs yet", "Start one here, with `hostler run`, or through the API.");
  keepFresh(
    signal,
    ({ type }) => type === "run",
    async () => {
      /** @type {RunPage} */
      const page = await get(`v1/runs?${query}`);
      sync(
        list,
        page.runs.map((run) => ({ ...run, result: null })),
        row,
        none,
      );
      sync(pages, [page.nextCursor], (next) => pager("runs", query, next));
    },
    problem.report,
  );
  const top = heading("Runs", link("runs/new", "button primary", "New run"));
  return h("div", "stack", top, filters(query), problem.element, list, pages);
}

/** @param {URLSearchParams} query */
function filters(query) {
  /** @param {string} name @param {string} placeholder */
  const input = (name, placeholder) => h("input", { name, placeholder, value: query.get(name) ?? "" });
  const options = STATUSES.map((value) =>
    h("option", { value, selected: value === query.get("status") }, wordsFor(value)),
  );
  const form = h(
    "form",
    { class: "filters", "aria-label": "Filters" },
    field("Status", h("select", { name: "status" }, h("option", { value: "" }, "any"), options)),
    field("Agent", input("agent", "runtime::capability")),
    field("Submitted by", input("submittedBy", "a token's name")),
    field("Label", input("label", "key:value")),
    h("div", "actions", h("button", "button", "Filter"), query.size > 0 && link("runs", "button quiet", "Clear")),
  );
  onSubmit(form, () => {
    const given = [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]);
    location.hash = `#/runs?${new URLSearchParams(given.filter(([, value]) => value))}`;
  });
  return form;
}

/** @param {Run} run */
const row = (run) =>
  link(
    `runs/${run.runId}`,
    "row",
    h("div", "state", badge(run.status)),
    h(
      "div",
      "grow",
      h("div", "line strong", excerpt(run.objective) || run.operation),
      h("div", "line muted", `${run.agent} · ${run.submittedBy} `, labelTags(run.labels)),
    ),
    h("span", "muted wide-only", run.finishedAt && duration(Date.parse(run.finishedAt) - Date.parse(run.createdAt))),
    when(run.createdAt),
  );
