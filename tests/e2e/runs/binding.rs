//! A decision covers what was shown, and nothing else.

use hostler_tests::{Scratch, Server, Value, column, eventually, json};

use super::{HOLD, MARK, mutating, request, script, shell, with};

fn entry(edit: Value) -> Value {
    with(shell([script("hold", HOLD), edit]), json!({ "limits": { "maxConcurrency": 1 } }))
}

async fn next_question(server: &Server, run: &Value, after: &Value) -> Value {
    let is_next = |approval: &Value| approval["runId"] == run["runId"] && approval["approvalId"] != after["approvalId"];
    server.client.listed("approvals", is_next).await
}

/// `change` comes once while a question is pending, and once after its yes, while the run is queued.
async fn check_asks_again(change: impl Fn(&Scratch)) {
    let server = Server::start(json!([entry(mutating("edit", MARK))])).await;
    server.client.submit(request("hold", "held")).await;
    let (pending, approved) = (request("edit", "pending"), request("edit", "approved"));
    let runs = [server.client.submit(pending).await, server.client.submit(approved).await];
    server.approver.approve(&runs[1]["pendingApprovals"][0]).await;
    assert_eq!(server.client.run(&runs[1]).await["status"], "queued");
    let for_the_run = json!({ "kinds": ["write"], "runId": runs[1]["runId"], "expiresAt": "2999-01-01T00:00:00Z" });
    server.approver.post("/v1/grants", for_the_run).await.ok();

    change(&server.dir);
    let mut questions = Vec::new();
    for run in &runs {
        questions.push(next_question(&server, run, &run["pendingApprovals"][0]).await);
    }
    assert_eq!(column(&server.client.list("approvals?all=true").await, "state")[..2], ["withdrawn"; 2]);
    server
        .approver
        .decide(&runs[0]["pendingApprovals"][0], json!({ "approved": true }))
        .await
        .refused(409, "already_decided");
    server.dir.write("held", "");
    for (run, question) in runs.iter().zip(&questions) {
        assert_eq!(server.client.run(run).await["status"], "waiting_approval");
        server.approver.approve(question).await;
        assert_eq!(server.client.finished(run).await["status"], "completed");
    }
}

#[tokio::test]
async fn an_edited_command_raises_a_new_question() {
    check_asks_again(|dir| dir.config(json!([entry(mutating("edit", "true"))]))).await;
}

#[tokio::test]
async fn an_edited_cwd_raises_a_new_question() {
    check_asks_again(|dir| dir.config(json!([with(entry(mutating("edit", MARK)), json!({ "cwd": ".." }))]))).await;
}

#[tokio::test]
async fn edited_defaults_raise_a_new_question() {
    let defaults = json!({ "defaults": { "model": { "model": "other" } } });
    check_asks_again(|dir| dir.config(json!([with(entry(mutating("edit", MARK)), defaults.clone())]))).await;
}

#[tokio::test]
async fn a_swapped_plugin_raises_a_new_question() {
    check_asks_again(|dir| drop(dir.plugin("command"))).await;
}

#[tokio::test]
async fn taking_the_flag_away_releases_no_gated_run() {
    check_asks_again(|dir| dir.config(json!([entry(script("edit", MARK))]))).await;
}

#[tokio::test]
async fn an_edit_while_the_host_is_down_raises_a_new_question() {
    let mut server = Server::start(json!([entry(mutating("edit", MARK))])).await;
    let run = server.client.submit(request("edit", "")).await;
    server.kill().await;
    server.dir.config(json!([entry(mutating("edit", "echo other"))]));
    server.restart().await;
    let question = next_question(&server, &run, &run["pendingApprovals"][0]).await;
    assert!(question["target"].as_str().unwrap().contains("echo other"));
}

#[tokio::test]
async fn a_queued_run_whose_capability_has_become_mutating_waits() {
    let server = Server::start(json!([entry(script("edit", MARK))])).await;
    let held = server.client.submit(request("hold", "held")).await;
    let run = server.client.submit(request("edit", "late")).await;
    server.dir.config(json!([entry(mutating("edit", MARK))]));
    server.client.pending_approval(&run).await;
    server.dir.write("held", "");
    server.client.finished(&held).await;
    assert_eq!(server.dir.read("marks"), "held\n");
}

#[tokio::test]
async fn a_removed_runtime_finishes_what_it_has_and_fails_what_waits() {
    let server = Server::start(json!([entry(mutating("edit", MARK))])).await;
    let held = server.client.submit(request("hold", "held")).await;
    eventually("the first run to start", async || server.dir.read("marks") == "held\n").await;
    let waiting =
        [server.client.submit(request("hold", "queued")).await, server.client.submit(request("edit", "")).await];
    server.dir.config(json!([{ "type": "fake" }]));
    for run in &waiting {
        assert_eq!(server.client.finished(run).await["error"]["code"], "runtime_removed");
    }
    server.dir.write("held", "");
    assert_eq!(server.client.finished(&held).await["status"], "completed");
}

#[tokio::test]
async fn a_field_comes_whole_from_the_caller_or_the_entry_and_a_fixed_one_is_refused() {
    let fields = json!({
        "defaults": { "model": { "baseUrl": "http://own.test", "apiKey": "operator" } },
        "fixed": { "systemPrompt": "Be careful." },
    });
    let server = Server::start(json!([with(entry(mutating("edit", MARK)), fields)])).await;
    let shown = async |more| {
        server.client.submit(with(request("edit", ""), more)).await["pendingApprovals"][0]["request"].clone()
    };
    assert_eq!(shown(json!({})).await["model"], json!({ "baseUrl": "http://own.test", "apiKey": "[redacted]" }));
    let own = shown(json!({ "model": { "baseUrl": "http://other.test" } })).await;
    assert_eq!(
        (&own["model"], &own["systemPrompt"]),
        (&json!({ "baseUrl": "http://other.test" }), &json!("Be careful."))
    );
    let reckless = with(request("edit", ""), json!({ "systemPrompt": "Be quick." }));
    assert!(server.client.post("/v1/runs", reckless).await.refused(400, "invalid_request").contains("systemPrompt"));
}
