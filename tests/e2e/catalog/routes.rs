//! Routes, when their runtimes fail.

use axum::http::StatusCode;
use futures_util::future::join_all;
use hostler_tests::{Server, Signal, Value, eventually, json, send_signal};

use super::{
    completed, fake,
    gateway::{Gateway, OnRun},
};

/// The route `r`, from `primary` to `spare`. No rescan helps it notice anything.
fn routed(primary: Value, spare: Value) -> Value {
    let route = json!({ "capability": "agent.echo", "primary": "primary", "fallbacks": ["spare"] });
    json!({ "runtimes": [primary, spare], "routes": { "r": route }, "rescanMs": 600_000 })
}

fn request() -> Value {
    json!({ "route": "r" })
}

fn echo() -> Value {
    json!([{ "name": "agent.echo" }])
}

async fn served_by(server: &Server, runtime_id: &str) {
    eventually(runtime_id, async || completed(&server.client, request()).await["runtimeId"] == runtime_id).await;
}

#[tokio::test]
async fn runs_go_to_the_fallback_while_the_primary_is_down_and_come_back() {
    let mut primary = Gateway::serving(echo());
    let server = Server::start(routed(primary.entry("primary"), fake("spare"))).await;
    assert_eq!(completed(&server.client, request()).await["runtimeId"], "primary");

    primary.stop().await;
    let runs = join_all((0..30).map(|_| completed(&server.client, request()))).await;
    assert!(runs.iter().all(|run| run["runtimeId"] == "spare"));
    assert!(runs.iter().any(|run| run["attempts"][0]["runtimeId"] == "primary"), "{runs:#?}");
    server.client.runtime("primary", "down").await;

    primary.serve(echo());
    served_by(&server, "primary").await;
}

#[tokio::test]
async fn when_the_primary_is_killed_under_load_only_the_runs_that_had_reached_it_fail() {
    let limits = json!({ "maxConcurrency": 2 });
    let primary = json!({ "id": "primary", "type": "command", "limits": limits, "capabilities": [
        { "name": "agent.echo", "command": ["sh", "-c", "[ -e quick ] || { echo >>reached; sleep 600; }"] },
    ] });
    let server = Server::start(routed(primary, fake("spare"))).await;
    let runs = join_all((0..20).map(|_| server.client.submit(request()))).await;
    eventually("two runs to reach it", async || server.dir.read("reached").len() == 2).await;
    server.dir.write("quick", "");
    send_signal(server.client.runtime("primary", "up").await["pid"].as_u64().unwrap(), Signal::KILL);

    let runs = join_all(runs.iter().map(|run| server.client.finished(run))).await;
    let (failed, done): (Vec<_>, Vec<_>) = runs.iter().partition(|run| run["status"] == "failed");
    assert!(failed.len() == 2 && failed.iter().all(|run| run["error"]["code"] == "runtime_crashed"), "{failed:#?}");
    assert!(done.iter().any(|run| run["runtimeId"] == "spare"), "{done:#?}");
    served_by(&server, "primary").await;
}

#[tokio::test]
async fn a_run_moves_on_only_if_the_primary_certainly_did_not_take_it() {
    let (primary, spare) = (Gateway::serving(echo()), Gateway::serving(echo()));
    let mut entry = primary.entry("primary");
    entry["timeoutMs"] = 3000.into();
    let server = Server::start(routed(entry, spare.entry("spare"))).await;
    let cases = [
        (OnRun::Hang, "failed", 0),
        (OnRun::Answer(StatusCode::BAD_GATEWAY), "failed", 0),
        (OnRun::Answer(StatusCode::BAD_REQUEST), "completed", 1),
    ];
    for (on_run, status, moved) in cases {
        server.client.runtime("primary", "up").await;
        primary.script().on_run = on_run;
        let run = server.client.submit_and_wait(request()).await;
        assert_eq!((&run["status"], spare.script().runs.len()), (&json!(status), moved), "{run:#}");
    }
    assert_eq!(primary.script().runs.len(), cases.len());
}

#[tokio::test]
async fn an_approval_for_one_runtime_is_not_spent_on_another() {
    let mutating = json!([{ "name": "agent.echo", "mutationClass": "write" }]);
    let (mut primary, spare) = (Gateway::serving(mutating.clone()), Gateway::serving(mutating));
    let server = Server::start(routed(primary.entry("primary"), spare.entry("spare"))).await;
    let run = server.client.submit(request()).await;
    let first = server.client.pending_approval(&run).await;
    assert_eq!(first["agent"], "primary::agent.echo");

    primary.stop().await;
    server.approver.approve(&first).await;
    let second = server.approver.listed("approvals", |approval| approval["agent"] == "spare::agent.echo").await;
    assert!(spare.script().runs.is_empty());
    server.approver.approve(&second).await;
    assert_eq!(server.client.finished(&run).await["status"], "completed");
    assert_eq!((primary.script().runs.len(), spare.script().runs.len()), (0, 1));
}

#[tokio::test]
async fn a_route_with_no_runtime_left_fails_and_says_why() {
    let (primary, spare) = (Gateway::down(), json!({ "id": "spare", "type": "fake", "capabilities": ["other"] }));
    let server = Server::start(routed(primary.entry("primary"), spare)).await;
    let run = server.client.submit_and_wait(request()).await;
    assert_eq!(run["error"]["code"], "runtime_unavailable");
    assert_eq!(hostler_tests::column(run["attempts"].as_array().unwrap(), "runtimeId"), ["primary", "spare"]);
}

#[tokio::test]
async fn an_edit_to_the_policy_reorders_the_route_and_speed_is_measured() {
    let slow = json!({ "id": "primary", "type": "fake", "autoCompleteMs": 2000 });
    let mut config = routed(slow, fake("spare"));
    let server = Server::start(config.clone()).await;
    assert_eq!(completed(&server.client, request()).await["runtimeId"], "primary");

    config["routes"]["r"]["policy"] = "prefer_speed".into();
    server.dir.config(config);
    served_by(&server, "spare").await;
    assert_eq!(completed(&server.client, request()).await["runtimeId"], "spare");
}

#[tokio::test]
async fn prefer_speed_stops_trying_a_runtime_that_only_fails() {
    let broken = json!({ "id": "primary", "type": "command", "command": "false", "capabilities": echo() });
    let mut config = routed(broken, fake("spare"));
    config["routes"]["r"]["policy"] = "prefer_speed".into();
    let server = Server::start(config).await;
    for _ in 0..3 {
        assert_eq!(server.client.submit_and_wait(request()).await["status"], "failed");
    }
    assert_eq!(completed(&server.client, request()).await["runtimeId"], "spare");
}
