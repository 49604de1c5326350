// The approvals that wait, beside the one that is open.
//
// The list moves, so it has no buttons. The address alone says which approval is open, and only the person changes it.

import { get } from "./api.js";
import { approvalPane, summaryOf } from "./approval.js";
import { h, sync } from "./dom.js";
import { when } from "./format.js";
import { keepFresh } from "./live.js";
import { empty, heading, inboxPath, link, loading, pager, problems } from "./parts.js";
import { excerpt } from "./text.js";

/** @import { ApprovalPage, Visit } from "./types.js" */

/**
 * @param {AbortSignal} signal @param {(page: ApprovalPage) => void} use
 * @param {{cursor?: string | null, report?: (error: unknown) => void}} [options]
 */
export function watchPending(signal, use, { cursor, report } = {}) {
  const filter = new URLSearchParams({ limit: "200" });
  if (cursor) filter.set("cursor", cursor);
  const refresh = async () => {
    /** @type {ApprovalPage} */
    const page = await get(`v1/approvals?${filter}`);
    if (!signal.aborted) use(page);
  };
  keepFresh(signal, ({ type }) => type === "approval", refresh, report);
}

/** @param {Visit} visit */
export function inbox(visit) {
  const problem = problems();
  const list = h("div", "card rows", loading());
  const pages = h("div");
  const cursor = visit.query.get("cursor");
  const none = cursor
    ? empty("Nothing newer is waiting", "Older approvals may be.")
    : empty("Nothing is waiting", "A run that needs a person's yes appears here, and in the tab's title.");
  watchPending(
    visit.signal,
    ({ approvals, nextCursor }) => {
      sync(pages, [nextCursor], (next) => pager("approvals", visit.query, next, ["Oldest", "Newer"]));
      sync(
        list,
        approvals,
        (approval) => {
          const row = link(
            inboxPath(visit.query, approval.approvalId),
            "row",
            h(
              "div",
              "grow",
              h("div", "line strong", excerpt(summaryOf(approval))),
              h("div", "line muted", `${approval.submittedBy} · ${approval.agent}`),
            ),
            when(approval.createdAt),
          );
          row.ariaCurrent = approval.approvalId === visit.id ? "true" : null;
          return row;
        },
        none,
      );
    },
    { cursor, report: problem.report },
  );

  const waiting = h("div", "stack", problem.element, list, pages);
  return h("div", "stack", heading("Approvals"), visit.id ? h("div", "inbox", waiting, approvalPane(visit)) : waiting);
}
