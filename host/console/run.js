// One run: where it stands, its timeline, its messages and its result.

import { get, post } from "./api.js";
import { summaryOf } from "./approval.js";
import { button, fill, h, sync } from "./dom.js";
import { count, duration, when } from "./format.js";
import { keepFresh } from "./live.js";
import { badge, callout, facts, labelTags, link, loading, problems, section } from "./parts.js";
import { follow } from "./stream.js";
import { excerpt } from "./text.js";
import { timeline } from "./timeline.js";
import { Trace } from "./trace.js";
import { isObject, show } from "./value.js";

/** @import { Run, Visit } from "./types.js" */

const PAINT_MS = 200;
const LONGEST_RESULT = 200_000;

/** @param {Visit} visit */
export function run({ id, signal }) {
  const problem = problems();
  const [top, questions, outcome] = [h("div", {}, loading()), h("div", "stack"), h("div", "stack")];
  const trace = new Trace();
  const chart = timeline(trace);
  const said = h("div", { class: "card padded prose messages", tabindex: "0" });
  const messages = section("Messages", said);
  const activity = h("div", { class: "stack", hidden: true }, section("Timeline", chart.element), messages);
  /** @type {Run | undefined} */
  let latest;

  const cancel = () => post(`v1/runs/${id}/cancel`).then(refresh, problem.report);
  const refresh = keepFresh(
    signal,
    ({ runId }) => runId === id,
    async () => {
      if (latest?.finishedAt) return;
      /** @type {Run} */
      const run = await get(`v1/runs/${id}`);
      if (!latest) followEvents();
      latest = run;
      sync(top, [{ ...run, result: null }], (run) => overview(run, cancel));
      sync(questions, run.pendingApprovals, (approval) =>
        callout(
          "warn actions",
          h("strong", "grow", `Waiting for approval: ${excerpt(summaryOf(approval))}`),
          link(`approvals/${approval.approvalId}`, "button primary", "Review"),
        ),
      );
      fill(outcome, ending(run));
    },
    problem.report,
  );

  function followEvents() {
    const following = new AbortController();
    const until = AbortSignal.any([signal, following.signal]);
    follow(
      () => `v1/runs/${id}/events?after=${trace.seq}`,
      until,
      (events) => {
        for (const event of events) trace.add(event);
      },
    );
    let painted = "";
    const painter = setInterval(() => {
      activity.hidden = !trace.seq;
      messages.hidden = !trace.messages;
      chart.paint();
      if (painted !== trace.messages) {
        const atEnd = said.scrollHeight - said.scrollTop - said.clientHeight < 8;
        painted = trace.messages;
        fill(said, painted);
        if (atEnd) said.scrollTop = said.scrollHeight;
      }
      if (trace.isOver) following.abort();
    }, PAINT_MS);
    until.addEventListener("abort", () => clearInterval(painter));
    if (until.aborted) clearInterval(painter);
  }
  return h("div", "stack", problem.element, top, questions, outcome, activity);
}

/** @param {Run} run @param {() => void} cancel */
function overview(run, cancel) {
  const { inputTokens, outputTokens, costUsd } = run.usage ?? {};
  const title = excerpt(run.objective);
  return h(
    "div",
    "stack",
    h(
      "header",
      "heading",
      h("h1", {}, title || run.operation),
      h("div", "actions", badge(run.status), !run.finishedAt && button("Cancel run", "danger", cancel)),
    ),
    h(
      "div",
      "card padded stack",
      facts({
        Agent: link(`runs?${new URLSearchParams({ agent: run.agent })}`, "", run.agent),
        Operation: run.operation,
        "Submitted by": run.submittedBy,
        Created: when(run.createdAt),
        Took: run.finishedAt && duration(Date.parse(run.finishedAt) - Date.parse(run.createdAt)),
        Input: inputTokens !== undefined && count(inputTokens, "token"),
        Output: outputTokens !== undefined && count(outputTokens, "token"),
        Cost: costUsd !== undefined && `$${costUsd.toFixed(4)}`,
        Follows: run.continues && link(`runs/${run.continues}`, "mono", run.continues.slice(-8)),
        Labels: labelTags(run.labels),
        Id: h("span", "mono", run.runId),
      }),
      title !== run.objective && section("Objective", h("p", "prose messages", run.objective)),
      run.attempts?.map(({ runtimeId, reason }) => h("p", "muted", `Passed over ${runtimeId}: ${reason}`)),
    ),
  );
}

/** @param {Run} run */
function ending({ error, result }) {
  if (error) return callout("bad", h("strong", {}, error.code), h("p", "prose", error.message));
  if (result === undefined) return null;
  if (!isObject(result) || typeof result.content !== "string")
    return section("Result", h("div", "card padded", show(result)));
  const { content, ...rest } = result;
  const text = h("div", "prose", content.slice(0, LONGEST_RESULT));
  if (content.length > LONGEST_RESULT) text.append(button("Show the rest", "", () => fill(text, content)));
  return section("Result", h("div", "card padded stack messages", text, Object.keys(rest).length > 0 && show(rest)));
}
