// The buttons that decide one approval.

import { post, Refusal, request } from "./api.js";
import { button, h } from "./dom.js";
import { field, problems } from "./parts.js";
import { isObject } from "./value.js";

/** @import { Approval } from "./types.js" */

/** The second half of a double click must not land on a button that has just appeared. */
const ARMING_MS = 600;
/** A grant needs an end. One for a run is of no use once that run has ended. */
const GRANT_MS = 7 * 24 * 3600_000;

/** No grant can cover a proposal that was cut, or a mutation with no kind. @param {Approval} approval */
function kindsOf({ proposal, truncated }) {
  const mutations = !truncated && Array.isArray(proposal?.mutations) ? proposal.mutations : [];
  const kinds = mutations.map((each) => (isObject(each) && typeof each.kind === "string" ? each.kind : ""));
  return kinds.includes("") ? [] : [...new Set(kinds)].sort();
}

/** @param {Approval} approval @param {(decided: Approval) => void} done */
export function decisionForm(approval, done) {
  const problem = problems();
  const kinds = kindsOf(approval);
  const reason = h("input", { placeholder: "Optional; kept with the decision", maxlength: "2000" });

  /** @param {{approved: boolean, continue?: boolean}} answer */
  async function decide(answer) {
    const body = { ...answer, reason: reason.value.trim() || undefined };
    done(await post(`v1/approvals/${approval.approvalId}/decision`, body));
  }

  async function allowKinds() {
    // The grant comes first, so that it is in place for the run's next question.
    const terms = { kinds, runId: approval.runId, expiresAt: new Date(Date.now() + GRANT_MS).toISOString() };
    /** @type {{grantId: string}} */
    const { grantId } = await post("v1/grants", terms);
    await decide({ approved: true }).catch(async (error) => {
      // Someone else may have said no.
      if (error instanceof Refusal && error.status) await request("DELETE", `v1/grants/${grantId}`);
      throw error;
    });
  }

  /** @param {string} label @param {string} look @param {() => Promise<void>} act */
  const choice = (label, look, act) =>
    button(label, look, async () => {
      form.parentElement?.focus();
      form.disabled = true;
      problem.report(await act().catch((error) => error));
      form.disabled = false;
    });

  const form = h(
    "fieldset",
    { class: "decision stack", disabled: true, "aria-label": "Decision" },
    field("Reason", reason),
    h(
      "div",
      "choices",
      h(
        "div",
        "actions",
        choice("Approve", "primary", () => decide({ approved: true })),
        kinds.length > 0 && choice(`Allow ${kinds.join(", ")} for this run`, "", allowKinds),
      ),
      h(
        "div",
        "actions",
        approval.origin === "runtime" &&
          choice("Deny only this", "danger", () => decide({ approved: false, continue: true })),
        choice("Deny and cancel", "danger", () => decide({ approved: false })),
      ),
    ),
    problem.element,
  );
  setTimeout(() => form.removeAttribute("disabled"), ARMING_MS);
  return form;
}
