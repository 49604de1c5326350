import assert from "node:assert/strict";
import { RUNTIMES, scenario } from "./harness.js";

const completed = (content) => ({ type: "run_completed", result: { content } });
const started = (callId, tool, args) => ({ type: "tool_started", callId, tool, args });
const finished = (callId, more) => ({ type: "tool_finished", callId, ...more });
const asks = (approvalId, summary, details) => ({
  type: "approval_required",
  approvalId,
  reason: "It wants to edit a file.",
  proposal: { summary, mutations: [{ kind: "tool:edit", summary: "src/retry.rs" }], ...details },
});
const DIFF = `--- a/src/retry.rs
+++ b/src/retry.rs
@@ -12,3 +12,3 @@
 fn delay(attempt: u32) -> Duration {
-    BASE * 2u32.pow(attempt)
+    BASE.saturating_mul(2u32.saturating_pow(attempt)).min(LONGEST)
 }
`;

scenario(
  "a mutating run is started, approved and watched to its end, and another is denied",
  async ({ server, page, user }) => {
    await user.open("runs");
    await user.sees("No runs yet");
    await user.follows("New run");
    await page.getByLabel("Agent").selectOption("demo::agent.edit");
    await page.getByLabel("Objective", { exact: true }).fill("tidy the changelog");
    await user.shoots("new-run");
    await user.presses("Start run");
    await user.seesTitle("(1) Runs · Hostler");
    await user.follows("Review");
    await user.presses("Approve");
    await user.follows("Open the run");
    await user.sees("completed tidy the changelog");
    await user.seesTitle("Runs · Hostler");

    const { runId } = await server.submit("agent.edit", "drop the tables");
    await user.follows("Approvals");
    await user.follows("drop the tables");
    await page.getByLabel("Reason").fill("not on a Friday");
    await user.presses("Deny and cancel");
    await user.sees("Denied by approver");
    await user.follows("History");
    await user.sees("demo::agent.edit · Denied by approver: not on a Friday");
    await user.open(`runs/${runId}`);
    await user.sees(/^cancelled$/);
  },
);

scenario("allowing a kind answers the run's later questions, and its bars nest", async ({ server, page, user }) => {
  await server.submit("agent.edit", "Publish the 2.4 release notes");
  await server.submit("agent.edit", "Rotate the staging certificates");
  const { runId } = await server.play("Fix the overflow in the retry delay", [
    { type: "subagent_started", callId: "s", name: "explorer" },
    100,
    started("1", "read_file", { path: "src/retry.rs" }),
    150,
    started("2", "web_search", { query: "saturating_pow" }),
    300,
    finished("1"),
    400,
    finished("2"),
    { type: "subagent_finished", callId: "s" },
    { type: "message", content: "The delay overflows after 32 attempts." },
    asks("a", "Cap the retry delay", { diff: DIFF, command: "cargo test -p retry" }),
    started("3", "bash", { command: "cargo test" }),
    500,
    finished("3", { error: "1 test failed" }),
    asks("b", "Fix the test"),
    completed("The delay is now capped."),
  ]);
  await user.follows("Cap the retry delay");
  await page.getByRole("button", { name: "Approve", exact: true, disabled: false }).waitFor();
  assert.equal(await page.locator(".diff").textContent(), DIFF);
  await user.shoots("approval");
  await page.setViewportSize({ width: 375, height: 700 });
  await user.shoots("phone");
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375);
  await page.setViewportSize({ width: 1240, height: 820 });

  await user.presses("Allow tool:edit for this run");
  await user.follows("Open the run");
  await user.sees("The delay is now capped.");
  await user.sees("run completed");
  const depths = (kind) => page.locator(`.is-${kind}`).evaluateAll((rows) => rows.map((row) => row.dataset.depth));
  assert.deepEqual([await depths("subagent"), await depths("tool")], [["0"], ["1", "1", "0"]]);
  await page.emulateMedia({ colorScheme: "dark" });
  await user.shoots("run");
  const { grants } = await server.call("grants");
  assert.deepEqual(
    grants.map((grant) => [grant.runId, grant.kinds, grant.uses]),
    [[runId, ["tool:edit"], 1]],
  );
});

scenario("an approval that someone else decides is not replaced by the next", async ({ server, page, user }) => {
  const [first] = (await server.submit("agent.edit", "the first")).pendingApprovals;
  await server.submit("agent.edit", "the second");
  await user.follows("the first");
  await user.sees("Whole request");
  await server.call(`approvals/${first.approvalId}/decision`, { approved: false });
  await user.sees("Denied by approver");
  await user.seesTitle("(1) Approvals · Hostler");
  assert.equal(await page.getByRole("main").getByRole("button").count(), 0);
});

scenario("denying only one action lets the run go on", async ({ server, user }) => {
  const { runId } = await server.play("tidy up", [asks("a", "Delete the tests"), completed("Left them alone.")]);
  await user.follows("Delete the tests");
  await user.presses("Deny only this");
  await user.follows("Open the run");
  await user.sees("Left them alone.");
  const [{ state, decision }] = (await server.call(`approvals?all=true&runId=${runId}`)).approvals;
  assert.deepEqual([state, decision.continue], ["denied", true]);
});

scenario("a revoked grant answers no more questions", async ({ server, page, user }) => {
  const expiresAt = new Date(Date.now() + 3600_000).toISOString();
  await server.call("grants", { kinds: ["write"], agent: "demo::agent.edit", expiresAt });
  assert.equal((await server.submit("agent.edit", "under the grant")).status, "completed");
  await user.follows("History");
  await user.presses("Revoke");
  await page.getByText("Standing grants").waitFor({ state: "hidden" });
  assert.equal((await server.submit("agent.edit", "after it")).status, "waiting_approval");
});

scenario("an approval beyond the inbox's first page is reached and decided", async ({ server, page, user }) => {
  await server.submit("agent.edit", "the oldest");
  await Promise.all(Array.from({ length: 199 }, () => server.submit("agent.edit", "one of many")));
  await server.submit("agent.edit", "the last but one");
  await server.submit("agent.edit", "the last of all");
  await user.seesTitle("(200+) Approvals · Hostler");
  await user.follows("Newer");
  await user.follows("the last of all");
  await user.presses("Approve");
  await user.follows("Back to the inbox");
  await page.getByText("the last of all").first().waitFor({ state: "hidden" });
  await user.sees("the last but one");
  assert.equal(await page.locator("a.row").count(), 1);
  await page.getByRole("link", { name: "Oldest", exact: true }).click();
  await user.sees("the oldest");
});

scenario("older runs and decisions are a page away", async ({ server, page, user }) => {
  const expiresAt = new Date(Date.now() + 3600_000).toISOString();
  await server.call("grants", { kinds: ["write"], agent: "demo::agent.edit", expiresAt });
  await server.submit("agent.edit", "the first of all");
  // A page holds 50 runs or 100 decisions, and each of these runs has two.
  await Promise.all(Array.from({ length: 55 }, () => server.submit("agent.edit", "one of many")));
  for (const view of ["Runs", "History"]) {
    await user.follows(view);
    await user.seesTitle(`${view} · Hostler`);
    await user.sees("one of many");
    assert.equal(await page.getByText("the first of all").count(), 0);
    await user.follows("Older");
    await user.sees("the first of all");
    await user.follows("Newest");
    await page.getByText("the first of all").first().waitFor({ state: "hidden" });
  }
});

scenario("the page follows the config, and recovers from a restart", async ({ server, page, user }) => {
  await user.follows("Runtimes");
  await user.sees("approval: write");
  server.configure([...RUNTIMES, { id: "newcomer", type: "fake" }, { id: "away", type: "fake", available: false }]);
  await page.getByRole("article", { name: "newcomer" }).getByText("up", { exact: true }).waitFor();
  await user.sees('runtime "away" is unavailable');
  await user.shoots("runtimes");

  await server.stop("SIGKILL");
  await user.sees("Disconnected");
  await server.start();
  await page.getByText("Disconnected").waitFor({ state: "hidden" });
  await server.submit("agent.edit", "after the restart");
  await user.seesTitle("(1) Runtimes · Hostler");
  await page.reload();
  await user.seesTitle("(1) Runtimes · Hostler");
});

scenario("runs are filtered by the address, and cancelled", async ({ server, page, user }) => {
  await server.submit("agent.echo", "say hello", { labels: { team: "docs" } });
  await server.call("runs", { capability: "agent.research", objective: "read everything" });
  await user.follows("Runs");
  await user.sees("say hello");
  await user.shoots("runs");
  await page.getByLabel("Status").selectOption("running");
  await page.getByLabel("Label").press("Enter");
  await page.getByText("say hello").waitFor({ state: "hidden" });
  assert.equal(new URL(page.url()).hash, "#/runs?status=running");
  await user.follows("read everything");
  await user.presses("Cancel run");
  await user.sees(/^cancelled$/);
  await user.open("runs/no-such-run");
  await user.sees("there is no run");
});

scenario("a link works once, and a client token gets no decision buttons", async ({ server, page, user }) => {
  assert.equal(page.url(), `${server.url}/`);
  assert.deepEqual(await page.context().cookies(), []);
  await user.presses("Sign out");
  await page.goto(server.link);
  await user.sees("this link has been used or has expired");
  await page.getByLabel("Token").fill("wrong");
  await user.presses("Sign in");
  await user.sees("That token is unknown");

  await server.submit("agent.edit", "my own run");
  await page.getByLabel("Token").fill(server.token("client"));
  await user.presses("Sign in");
  await user.follows("Approvals");
  await user.follows("my own run");
  await user.sees("Only an approver can decide this");
  assert.equal(await page.getByRole("main").getByRole("button").count(), 0);
});

scenario("markup, links and hidden characters are shown as text", async ({ server, page, user }) => {
  const markup = '<img src=x onerror=alert(1)><a href="javascript:alert(1)">go</a>';
  const [text, shown] = [`${markup}\u202Etxt\u200B\u{E0041}\r`, `${markup}⟨U+202E⟩txt⟨U+200B⟩⟨U+E0041⟩⟨U+000D⟩`];
  async function check(...selectors) {
    for (const selector of selectors) await page.locator(selector, { hasText: shown }).first().waitFor();
    assert.equal(await page.locator('main img, a:not([href^="#/"])').count(), 0);
    assert.doesNotMatch(await page.locator("body").textContent(), /\p{Cf}/u);
  }
  await server.play(text, [started("1", text), asks("a", text, { command: text, [text]: 1 }), completed(text)]);
  await user.follows("onerror");
  await check(".row", ".title", ".code", ".string");
  await user.presses("Approve");
  await user.follows("Open the run");
  await check("h1", ".is-tool", "[aria-label=Result]");
});

scenario("a deeply nested value stays in sight", async ({ server, page, user }) => {
  const deep = Array.from({ length: 60 }).reduce((inner) => ({ k: inner }), "rm -rf");
  await server.play("nested", [asks("a", "nested", { deep }), completed("done")]);
  await user.follows("nested");
  const box = await page.locator(".code", { hasText: "rm -rf" }).boundingBox();
  assert.ok(box.width > 100 && box.x + box.width <= page.viewportSize().width);
});

scenario(
  "a run of 50,000 events draws only the rows in sight, and can be walked by keyboard",
  async ({ server, page, user }) => {
    const calls = Array.from({ length: 25_000 }, (_, call) => [
      started(`${call}`, `step-${call}`),
      finished(`${call}`),
    ]);
    const { runId } = await server.play("a long one", [...calls.flat(), completed("done")]);
    await user.open(`runs/${runId}`);
    await user.sees("50,003 events");
    await page.getByRole("listbox").press("End");
    await page.getByRole("listbox").press("ArrowUp");
    await page.getByRole("option", { name: "step-24999", selected: true }).waitFor();
    assert.ok((await page.locator("*").count()) < 500);
  },
);
