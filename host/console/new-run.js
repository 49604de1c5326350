// The form that starts a run.

import { get, post } from "./api.js";
import { fill, h, onSubmit, sync } from "./dom.js";
import { keepFresh } from "./live.js";
import { field, heading, link, problems } from "./parts.js";
import { needsApproval } from "./runtimes.js";
import { spelledOut } from "./text.js";

/** @import { Agent, Run, Visit } from "./types.js" */

/** @param {string} value @param {string} label */
const option = (value, label = value) => h("option", { value }, spelledOut(label));

/** @param {string} text */
function parseArguments(text) {
  try {
    return text.trim() ? JSON.parse(text) : undefined;
  } catch {
    throw new Error('The arguments are not JSON. Write them as {"name": "value"}.');
  }
}

/** @param {Visit} visit */
export function newRun({ signal, query }) {
  const [catalogProblem, problem] = [problems(), problems()];
  const agent = h("select");
  const operation = h("select");
  const about = h("p", "muted");
  const objective = h("textarea", { rows: "4", required: true, placeholder: "What should be done?" });
  const args = h("textarea", { rows: "2", class: "mono", placeholder: '{"name": "value"}' });
  const workspace = h("input");
  const start = h("button", { class: "button primary", disabled: true }, "Start run");
  /** @type {Agent[] | undefined} */
  let agents;

  function describe() {
    const capability = agents?.find((each) => each.agentInstanceId === agent.value)?.description.capabilities[0];
    sync(operation, capability?.supportedOperations ?? [""], (name) => option(name, name || "default"));
    fill(about, capability?.description, capability && needsApproval(capability) && " · waits for approval");
  }
  agent.addEventListener("change", describe);

  keepFresh(
    signal,
    ({ type }) => type === "catalog",
    async () => {
      /** @type {{agents: Agent[]}} */
      const reply = await get("v1/agents");
      // The choice stays even if its agent has gone, so that the run cannot quietly go elsewhere.
      const chosen = agents ? agent.value : (query.get("agent") ?? "");
      if (!agents) start.disabled = false;
      agents = reply.agents;
      const ids = new Set(["", ...agents.map((each) => each.agentInstanceId), chosen]);
      sync(agent, [...ids], (id) => option(id, id || "Pick one from the objective"));
      agent.value = chosen;
      describe();
    },
    catalogProblem.report,
  );

  const form = h(
    "form",
    "card padded stack",
    h("div", "pair", field("Agent", agent), field("Operation", operation)),
    about,
    field("Objective", objective),
    field("Arguments (optional)", args),
    field("Workspace (optional)", workspace),
    problem.element,
    h("div", "actions", start, link("runs", "button quiet", "Cancel")),
  );
  // Sending the same form again after a lost reply must not start a second run.
  const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
  let key = newKey();
  form.addEventListener("input", () => {
    key = newKey();
  });
  onSubmit(form, async () => {
    start.disabled = true;
    try {
      /** @type {Run} */
      const run = await post(
        "v1/runs",
        {
          agent: agent.value || undefined,
          operation: operation.value || undefined,
          objective: objective.value,
          arguments: parseArguments(args.value),
          workspace: workspace.value ? { name: workspace.value } : undefined,
        },
        { "Idempotency-Key": key },
      );
      if (!signal.aborted) location.hash = `#/runs/${run.runId}`;
    } catch (error) {
      problem.report(error);
      start.disabled = false;
    }
  });
  return h("div", "stack narrow", heading("New run"), catalogProblem.element, form);
}
