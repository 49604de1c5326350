//! The sizes of requests, events and results.

use hostler_tests::{Server, Value, json};

use super::{request, script, shell, talking, with};

fn nested(levels: usize) -> Value {
    (0..levels).fold(json!(0), |inner, _| json!([inner]))
}

#[tokio::test]
async fn a_request_may_have_64_levels_and_4_mib() {
    let server = Server::start(json!([{ "type": "fake" }])).await;
    let post = async |more| server.client.post("/v1/runs?wait=60", with(request("agent.echo", ""), more)).await;
    assert_eq!(post(json!({ "arguments": { "a": nested(62) } })).await.ok()["status"], "completed");
    post(json!({ "arguments": { "a": nested(63) } })).await.refused(400, "invalid_request");
    post(json!({ "model": nested(64) })).await.refused(400, "invalid_request");

    let large = post(json!({ "objective": "x".repeat((4 << 20) - 100) })).await.ok();
    let message = server.client.follow(&large).await.until("message").await;
    assert_eq!(message["truncated"], true);
    assert!(((1 << 20) - 1000..=1 << 20).contains(&message.to_string().len()));
    assert_eq!(large["result"]["content"].as_str().unwrap().len(), (4 << 20) - 90);
}

#[tokio::test]
async fn a_result_is_cut_at_16_mib_and_marked() {
    let server = Server::start(json!([shell([script("flood", "head -c 17000000 /dev/zero | tr '\\0' x")])])).await;
    let run = server.client.submit_and_wait(request("flood", "")).await;
    assert_eq!(run["result"]["truncated"], true);
    assert!((15 << 20..=16 << 20).contains(&run["result"].to_string().len()));
}

#[tokio::test]
async fn a_runtime_that_floods_people_with_questions_fails() {
    let body = "i=0; while [ $i -le 100 ]; do ask q$i mail; i=$((i + 1)); done; exec sleep 600";
    let server = Server::start(json!([shell([talking("nag", body)])])).await;
    let run = server.client.submit(request("nag", "")).await;
    assert_eq!(server.client.finished(&run).await["error"]["code"], "run_failed");
    assert!(server.client.list("approvals").await.is_empty());
}

#[tokio::test]
async fn a_bad_filter_is_refused_even_where_it_could_match_nothing() {
    let server = Server::start(json!([])).await;
    for path in
        ["runs?limit=", "approvals?all", "runs?submittedBy=other&limit=0", "approvals?submittedBy=other&cursor=x"]
    {
        server.client.get(&format!("/v1/{path}")).await.refused(400, "invalid_request");
    }
}

#[tokio::test]
async fn a_program_does_not_inherit_the_allocators_ban_on_huge_pages() {
    let server = Server::start(json!([shell([script("look", "grep THP_enabled /proc/self/status")])])).await;
    let run = server.client.submit_and_wait(request("look", "")).await;
    let own = std::fs::read_to_string("/proc/self/status").unwrap();
    assert_eq!(
        own.lines().find(|line| line.starts_with("THP_enabled")),
        run["result"]["content"].as_str().map(str::trim)
    );
}
