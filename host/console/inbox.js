// The approvals that wait, beside the one that is open.
//
// The list moves, so it has no buttons. The address alone says which approval is open, and only the person changes it.

import { get } from "./api.js";
import { approvalPane, summaryOf } from "./approval.js";
import { h, sync } from "./dom.js";
import { when } from "./format.js";
import { keepFresh } from "./live.js";
import { empty, heading, link, loading, problems } from "./parts.js";
import { excerpt } from "./text.js";

/** @import { ApprovalPage, Visit } from "./types.js" */

/** @param {AbortSignal} signal @param {(page: ApprovalPage) => void} use @param {(error: unknown) => void} [report] */
export function watchPending(signal, use, report) {
  const refresh = async () => {
    /** @type {ApprovalPage} */
    const page = await get("v1/approvals?limit=200");
    if (!signal.aborted) use(page);
  };
  keepFresh(signal, ({ type }) => type === "approval", refresh, report);
}

/** @param {Visit} visit */
export function inbox(visit) {
  const problem = problems();
  const list = h("div", "card rows", loading());
  const more = h("p", { class: "muted", hidden: true }, "These are the oldest. More are waiting.");
  const none = empty("Nothing is waiting", "A run that needs a person's yes appears here, and in the tab's title.");
  watchPending(
    visit.signal,
    ({ approvals, nextCursor }) => {
      more.hidden = !nextCursor;
      sync(
        list,
        approvals,
        (approval) => {
          const row = link(
            `approvals/${approval.approvalId}`,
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
    problem.report,
  );

  const waiting = h("div", "stack", problem.element, list, more);
  return h("div", "stack", heading("Approvals"), visit.id ? h("div", "inbox", waiting, approvalPane(visit)) : waiting);
}
