//! The bundled providers keep the contract, as plugin files in workers.

use std::sync::atomic::{AtomicU32, Ordering};

use axum::{
    Json, Router,
    extract::Path,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::{get, post},
};
use hostler::Isolation;
use hostler_provider_api::{Entry, RunRequest, conformance::Suite};
use hostler_tests::plugin_path;
use serde_json::json;
use tokio::net::TcpListener;

use super::fixtures::trial;

/// Answers each request of the Agent Client Protocol that a turn takes.
const ACP_AGENT: &str = r#"while read -r line; do
  id=${line#*'"id":'}; id=${id%%[,\}]*}
  case $line in
    *'"initialize"'*) result='{"protocolVersion":1}' ;;
    *'"session/new"'*) result='{"sessionId":"s"}' ;;
    *'"session/prompt"'*) result='{"stopReason":"end_turn"}' ;;
    *) continue ;;
  esac
  printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done"#;

async fn check(name: &str, suite: Suite) {
    let trial = trial(&plugin_path(name)).await;
    suite.run_with(|entry| trial.start(entry, Isolation::Process)).await.assert_passed();
    trial.close().await;
}

fn entry() -> Entry {
    Entry::new("test")
}

#[tokio::test]
async fn fake_conforms() {
    check("fake", Suite::new(entry())).await;
    check("fake", Suite::new(entry().with("autoCompleteMs", 100))).await;
    check("fake", Suite::new(entry().with("requireApproval", true))).await;
}

#[tokio::test]
async fn command_conforms() {
    check("command", Suite::new(entry().with("command", json!(["cat"])))).await;
}

#[tokio::test]
async fn acp_conforms() {
    let suite = Suite::new(entry().with("command", json!(["sh", "-c", ACP_AGENT])));
    check("acp", suite.with_request(RunRequest::new("agent.code", "hello"))).await;
}

#[tokio::test]
async fn deepagents_conforms() {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    let start =
        async || Json(json!({ "runId": RUNS.fetch_add(1, Ordering::Relaxed).to_string(), "status": "running" }));
    let status = async |Path(id): Path<u32>| {
        Json(json!({ "runId": id.to_string(), "status": "completed", "result": { "content": "done" } }))
    };
    let events =
        "data: {\"type\":\"run_started\",\"sequence\":0}\n\ndata: {\"type\":\"run_completed\",\"sequence\":1}\n\n";
    let gateway = Router::new()
        .route("/health", get(Json(json!({ "ok": true, "version": "1" }))))
        .route("/capabilities", get(Json(json!([{ "name": "agent.review" }]))))
        .route("/runs", post(start))
        .route("/runs/{id}", get(status))
        .route("/runs/{id}/events", get((StatusCode::OK, [(CONTENT_TYPE, "text/event-stream")], events)))
        .route("/runs/{id}/cancel", post(Json(json!({ "ok": true }))));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, gateway).into_future());
    check("deepagents", Suite::new(entry().with("endpoint", endpoint))).await;
}
