// One approval, in full. Nothing of it is folded away or cut, and the decision comes after all of it.

import { get } from "./api.js";
import { decisionForm } from "./decision.js";
import { fill, h } from "./dom.js";
import { when } from "./format.js";
import { keepFresh } from "./live.js";
import { badge, callout, facts, inboxPath, labelTags, link, loading, problems, section, tag } from "./parts.js";
import { code, isObject, show } from "./value.js";

/** @import { Approval, Fields, Visit } from "./types.js" */

/** @param {Approval} approval */
export function summaryOf({ origin, proposal, reason, objective }) {
  const asked =
    origin === "runtime" && (typeof proposal?.summary === "string" && proposal.summary ? proposal.summary : reason);
  return asked || objective || reason;
}

/** @param {Approval} approval */
export function verdictOf({ decision, state }) {
  if (!decision) return state === "expired" ? "Nobody answered in time" : "The request changed, or its run ended";
  const how = decision.grantId ? ", through a grant" : decision.coveredBy ? ", at the gate" : "";
  return `${state === "denied" ? "Denied" : "Approved"} by ${decision.by}${how}${decision.reason ? `: ${decision.reason}` : ""}`;
}

/** @param {Visit} visit */
export function approvalPane({ id, me, query, signal }) {
  const problem = problems();
  const body = h("div", "stack", loading());
  const state = h("span");
  const outcome = h("div", { class: "stack", tabindex: "-1", "aria-live": "polite" });
  /** @type {Approval | undefined} */
  let shown;

  /** @param {Approval} approval */
  function update(approval) {
    // A slow reply must not reopen what has been decided.
    if (shown && (shown.state !== "pending" || approval.state === "pending")) return;
    if (!shown) fill(body, h("header", "heading", h("h2", "title", summaryOf(approval)), state), details(approval));
    shown = approval;
    const hadFocus = outcome.contains(document.activeElement);
    fill(state, badge(approval.state));
    if (approval.state !== "pending") fill(outcome, verdict(approval, query));
    else if (me.role === "approver") fill(outcome, decisionForm(approval, update));
    else fill(outcome, callout("", "Only an approver can decide this. You are signed in with a client token."));
    if (hadFocus) outcome.focus();
  }

  const refresh = async () => update(await get(`v1/approvals/${id}`));
  keepFresh(signal, ({ type, runId }) => type === "approval" && runId === shown?.runId, refresh, problem.report);
  return h("article", "card padded stack", problem.element, body, outcome);
}

/** @param {Approval} approval */
function details(approval) {
  const { mutations, summary, ...rest } = approval.proposal ?? {};
  const isNews = summary !== undefined && summary !== summaryOf(approval) && summary !== approval.reason;
  return [
    approval.truncated && callout("bad", "This proposal was too large and was cut. You are not seeing all of it."),
    approval.imported && callout("warn", "This came from another journal, where it may have been decided since."),
    facts({
      "Asked by": approval.submittedBy,
      Agent: approval.agent,
      Operation: approval.operation,
      Run: link(`runs/${approval.runId}`, "mono", approval.runId.slice(-8)),
      Expires: approval.state === "pending" && when(approval.expiresAt),
      Labels: labelTags(approval.labels),
    }),
    section(
      approval.origin === "host" ? "Why the host asks" : "Why the runtime asks",
      h("p", "prose", approval.reason || "It gave no reason."),
      isNews && show(summary),
    ),
    mutations !== undefined && section("Mutations", [mutations].flat().map(mutation)),
    ...extras(rest),
    section("Target", code(approval.target)),
    section("Whole request", h("div", "well", show(approval.request))),
  ];
}

/** A runtime chooses these names, so they are marked as its own and cannot pass for the host's "Target". @param {Fields} fields */
const extras = (fields) =>
  Object.entries(fields).map(([name, value]) => section(`Proposed ${name}`, show(value, name)));

/** @param {unknown} value */
function mutation(value) {
  if (!isObject(value) || typeof value.kind !== "string" || typeof value.summary !== "string") return show(value);
  const { kind, summary, ...rest } = value;
  return h(
    "div",
    "mutation",
    h("p", "prose", tag(kind, "warn"), " ", summary),
    Object.keys(rest).length > 0 && show(rest),
  );
}

/** @param {Approval} approval @param {URLSearchParams} query */
function verdict(approval, query) {
  const tone = { approved: "good", denied: "bad" }[approval.state] ?? "";
  return [
    callout(
      tone,
      h("strong", "prose", verdictOf(approval)),
      approval.decision && h("p", {}, when(approval.decision.at)),
    ),
    h(
      "div",
      "actions",
      link(`runs/${approval.runId}`, "button", "Open the run"),
      link(inboxPath(query), "button quiet", "Back to the inbox"),
    ),
  ];
}
