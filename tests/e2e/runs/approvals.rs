//! The gate, and the questions that runtimes raise.

use futures_util::future::join_all;
use hostler_tests::{Method, Reply, Server, Value, column, eventually, json};

use super::{HOLD, MARK, mutating, request, script, shell, talking, with};

fn heard(server: &Server) -> Vec<Value> {
    server.dir.read("heard").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[tokio::test]
async fn a_mutating_run_reaches_its_runtime_only_after_a_yes_and_holds_no_slot_meanwhile() {
    let entry = shell([mutating("edit", MARK), script("look", MARK)]);
    let server = Server::start(json!([with(entry, json!({ "limits": { "maxConcurrency": 1 } }))])).await;
    let run = server.client.submit(with(request("edit", "yes"), json!({ "labels": { "team": "docs" } }))).await;
    let denied = server.client.submit(request("edit", "no")).await;
    let approval = &run["pendingApprovals"][0];
    assert_eq!((&run["status"], &approval["origin"]), (&json!("waiting_approval"), &json!("host")));
    assert_eq!(approval["request"], json!({ "capability": "edit", "operation": "run", "objective": "yes" }));
    assert_eq!((&approval["labels"], &approval["proposal"]["mutations"][0]["kind"]), (&run["labels"], &json!("write")));
    assert!(approval["target"].as_str().unwrap().contains(">>marks"));
    server.client.submit_and_wait(request("look", "meanwhile")).await;

    let reviewer = server.named("reviewer", "approver").await;
    reviewer.decide(&denied["pendingApprovals"][0], json!({ "approved": false, "reason": "not now" })).await.ok();
    assert_eq!(server.client.run(&denied).await["status"], "cancelled");
    reviewer.approve(approval).await;
    let events = server.client.events(&run).await;
    assert_eq!(column(&events, "type")[..4], ["run_created", "approval_required", "approval_decided", "run_started"]);
    assert_eq!(server.dir.read("marks"), "meanwhile\nyes\n");

    let trail = server.approver.list("approvals?all=true").await;
    assert_eq!(column(&trail, "state"), ["approved", "denied"]);
    assert_eq!((&trail[1]["decision"]["by"], &trail[1]["decision"]["reason"]), (&json!("reviewer"), &json!("not now")));
}

#[tokio::test]
async fn a_plan_is_not_gated() {
    let edit = json!({ "name": "edit", "operations": ["plan", "run"], "defaultRequiresApproval": true });
    let server = Server::start(json!([{ "type": "fake", "capabilities": [edit] }])).await;
    assert_eq!(server.client.submit_and_wait(request("edit", "")).await["status"], "completed");
    let run = server.client.submit(json!({ "capability": "edit", "operation": "run" })).await;
    assert_eq!(run["pendingApprovals"][0]["proposal"]["mutations"][0]["kind"], "default");
}

#[tokio::test]
async fn of_fifty_racing_decisions_one_wins_and_the_runtime_hears_once() {
    let body = format!("ask q mail; hear; (hear <&3 &) 3<&0; {HOLD}");
    let server = Server::start(json!([shell([talking("ask", &body)])])).await;
    let run = server.client.submit_and_wait(request("ask", "done")).await;
    let approval = &run["pendingApprovals"][0];

    let path = format!("/v1/approvals/{}/decision", approval["approvalId"].as_str().unwrap());
    Reply::to(server.approver.request(Method::POST, &path)).await.refused(400, "invalid_request");
    server.approver.decide(approval, json!({ "approved": "false" })).await.refused(400, "invalid_request");
    server.client.decide(approval, json!({ "approved": true })).await.refused(403, "forbidden");
    assert_eq!(server.client.run(&run).await, run);

    let decide = |n| server.approver.decide(approval, json!({ "approved": n % 2 == 0, "continue": true }));
    let (won, lost): (Vec<_>, Vec<_>) = join_all((0..50).map(decide)).await.into_iter().partition(|r| r.status == 200);
    assert_eq!((won.len(), lost.len()), (1, 49));
    lost.into_iter().for_each(|reply| drop(reply.refused(409, "already_decided")));
    eventually("the answer", async || server.dir.read("marks") == "done\n").await;
    server.dir.write("done", "");
    let events = server.client.events(&run).await;
    assert_eq!(events.iter().filter(|event| event["type"] == "approval_decided").count(), 1);
    assert_eq!(
        heard(&server).iter().map(|answer| &answer["approved"]).collect::<Vec<_>>(),
        [&won[0].body["decision"]["approved"]]
    );
}

#[tokio::test]
async fn several_questions_are_open_at_once_and_the_gates_yes_covers_the_first_of_its_kind() {
    let body = "ask a mail; ask b write; ask c write; hear; hear; hear";
    let server =
        Server::start(json!([shell([with(talking("edit", body), json!({ "mutationClass": "write" }))])])).await;
    let run = server.client.submit(request("edit", "")).await;
    let gate = server.approver.approve(&run["pendingApprovals"][0]).await;
    let open = eventually("two questions", async || {
        Some(server.client.list("approvals").await).filter(|open| open.len() == 2 && heard(&server).len() == 1)
    })
    .await;

    server.approver.approve(&open[1]).await;
    assert_eq!(server.client.run(&run).await["pendingApprovals"], json!([open[0]]));
    server.approver.decide(&open[0], json!({ "approved": false, "continue": true })).await.ok();
    assert_eq!(server.client.finished(&run).await["status"], "completed");
    let answers = heard(&server);
    assert_eq!(column(&answers, "approvalId"), ["b", "c", "a"]);
    assert_eq!(answers.iter().map(|answer| answer["approved"] == true).collect::<Vec<_>>(), [true, true, false]);
    assert_eq!(server.client.list("approvals?all=true").await[2]["decision"]["coveredBy"], gate["approvalId"]);
}

#[tokio::test]
async fn an_approval_that_nobody_answers_expires_and_cancels_its_run() {
    let entry = shell([mutating("edit", MARK), talking("ask", "ask q mail; exec sleep 600")]);
    let server = Server::start(json!([with(entry, json!({ "approvalTimeoutMs": 200 }))])).await;
    for capability in ["edit", "ask"] {
        let run = server.client.submit(request(capability, "never")).await;
        assert_eq!(server.client.finished(&run).await["status"], "cancelled");
    }
    let trail = server.client.list("approvals?all=true").await;
    assert_eq!(column(&trail, "state"), ["expired"; 2]);
    let refusal = server.approver.decide(&trail[0], json!({ "approved": true })).await.refused(409, "already_decided");
    assert!(refusal.contains("expired"));
    assert_eq!(server.dir.read("marks"), "");
}

#[tokio::test]
async fn changes_announce_each_status_and_approval_to_those_who_may_see_them() {
    let server = Server::start(json!([shell([mutating("edit", MARK), script("look", "true")])])).await;
    let other = server.named("other", "client").await;
    let (mut all, mut others) = (server.approver.stream("/v1/changes").await, other.stream("/v1/changes").await);
    let run = server.client.submit(request("edit", "")).await;
    server.approver.approve(&run["pendingApprovals"][0]).await;

    let mut seen = Vec::new();
    while seen.last().is_none_or(|last| last != "completed") {
        let change = all.find(|change| change["runId"] == run["runId"]).await;
        seen.push(change["status"].as_str().or(change["state"].as_str()).unwrap().to_owned());
    }
    assert_eq!(seen, ["pending", "waiting_approval", "approved", "running", "completed"]);
    let own = other.submit(request("look", "")).await;
    assert_eq!(others.until("run").await["runId"], own["runId"]);
}

#[tokio::test]
async fn whatever_else_a_question_holds_is_shown_and_covers_nothing() {
    let body = r#"echo '{"type":"approval_required","approvalId":"q","mutations":[{"kind":"write"}],"proposal":{"summary":"tidy"}}'; hear"#;
    let server = Server::start(json!([shell([talking("ask", body)])])).await;
    let proposal = json!({ "summary": "tidy", "mutations": [], "event.mutations": [{ "kind": "write" }] });
    assert_eq!(server.client.submit_and_wait(request("ask", "")).await["pendingApprovals"][0]["proposal"], proposal);
}

#[tokio::test]
async fn nobody_is_asked_about_a_request_that_its_runtime_would_fail() {
    let edit = json!({ "name": "edit", "command": ["touch", "{objective}"], "mutationClass": "write" });
    let server = Server::start(json!([shell([edit])])).await;
    assert_eq!(server.client.submit_and_wait(request("edit", "--help")).await["error"]["code"], "run_failed");
    assert!(server.client.list("approvals?all=true").await.is_empty());
}
