// Past decisions, and the grants that still stand.

import { get, request } from "./api.js";
import { summaryOf, verdictOf } from "./approval.js";
import { button, h, sync } from "./dom.js";
import { count, when } from "./format.js";
import { keepFresh } from "./live.js";
import { badge, empty, heading, link, loading, pager, problems, section, tag } from "./parts.js";
import { excerpt } from "./text.js";

/** @import { Approval, ApprovalPage, Visit } from "./types.js" */
/** @typedef {{grantId: string, kinds: string[], runId?: string, agent?: string, runtimeId?: string, by: string, uses: number, expiresAt: string}} Grant */

/** @param {Visit} visit */
export function decisionHistory({ signal, query, me }) {
  const problem = problems();
  const list = h("div", "card rows", loading());
  const pages = h("div");
  const grantList = h("div", "card rows");
  const standing = section("Standing grants", grantList);
  standing.hidden = true;
  const none = empty("No decisions here", "Each yes and no is kept, with who gave it and why.");
  const filter = new URLSearchParams({ all: "true", order: "newest", limit: "100" });
  if (query.has("cursor")) filter.set("cursor", query.get("cursor") ?? "");

  /** @param {Grant} grant */
  const grantRow = (grant) =>
    h(
      "div",
      "row",
      h(
        "div",
        "grow",
        h(
          "div",
          {},
          grant.kinds.map((kind) => tag(kind, "warn")),
          " for ",
          grant.runId
            ? link(`runs/${grant.runId}`, "", `run ${grant.runId.slice(-8)}`)
            : (grant.agent ?? grant.runtimeId),
        ),
        h("div", "muted", `${grant.by} · ${count(grant.uses, "use")} · ends `, when(grant.expiresAt)),
      ),
      button("Revoke", "danger", () => request("DELETE", `v1/grants/${grant.grantId}`).then(refresh, problem.report)),
    );

  const refresh = keepFresh(
    signal,
    ({ type }) => type === "approval",
    async () => {
      /** @type {[ApprovalPage, {grants: Grant[]}]} */
      const [{ approvals, nextCursor }, { grants }] = await Promise.all([
        get(`v1/approvals?${filter}`),
        me.role === "approver" ? get("v1/grants") : { grants: [] },
      ]);
      sync(
        list,
        approvals.filter(({ state }) => state !== "pending"),
        decisionRow,
        none,
      );
      sync(pages, [nextCursor], (next) => pager("history", query, next));
      sync(grantList, grants, grantRow);
      standing.hidden = !grants.length;
    },
    problem.report,
  );
  return h("div", "stack", heading("History"), problem.element, section("Decisions", list, pages), standing);
}

/** @param {Approval} approval */
const decisionRow = (approval) =>
  link(
    `approvals/${approval.approvalId}`,
    "row",
    h("div", "state", badge(approval.state)),
    h(
      "div",
      "grow",
      h("div", "line strong", excerpt(summaryOf(approval))),
      h("div", "line muted", `${approval.agent} · ${excerpt(verdictOf(approval))}`),
    ),
    when(approval.decision?.at ?? approval.createdAt),
  );
