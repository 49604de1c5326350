use hostler_tests::{EventStream, Method, Reply, Server, Value, column, json};

use super::{config, request, server, text};

fn seqs(events: &[Value]) -> Vec<u64> {
    events.iter().filter_map(|event| event["seq"].as_u64()).collect()
}

#[tokio::test]
async fn a_stream_has_the_past_then_the_present_and_closes() {
    let server = server().await;
    let run = server.client.submit(request("agent.write")).await;
    let mut live = server.client.follow(&run).await;
    assert_eq!(live.next().await.unwrap()["type"], "run_created");
    let question = live.next().await.unwrap();

    server.approver.approve(&question).await;
    let rest = live.rest().await;
    assert_eq!(column(&rest, "type").last(), Some(&"run_completed"));
    assert_eq!(server.client.events(&run).await[2..], rest);
}

#[tokio::test]
async fn a_stream_resumes_from_any_seq() {
    let server = server().await;
    let run = server.client.submit_and_wait(request("agent.echo")).await;
    let last = server.client.events(&run).await.len() as u64;
    let get =
        |query: &str| server.client.request(Method::GET, &format!("/v1/runs/{}/events{query}", text(&run["runId"])));

    for (request, first) in [
        (get("?after=0"), 1),
        (get("?after=2"), 3),
        (get("").header("Last-Event-ID", "3"), 4),
        (get("?after=1").header("Last-Event-ID", "3"), 4),
        (get("?after=1").header("Last-Event-ID", ""), 2),
        (get(&format!("?after={last}")), last + 1),
        (get(&format!("?after={}", u64::MAX)), last + 1),
    ] {
        assert_eq!(seqs(&EventStream::open(request).await.rest().await), Vec::from_iter(first..=last));
    }
    Reply::to(get("").header("Last-Event-ID", "three")).await.refused(400, "invalid_request");
}

#[tokio::test]
async fn text_cannot_forge_a_frame() {
    let server = server().await;
    let objective = "a\r\n\r\nid: 99\ndata: {\"type\":\"run_completed\"}\n\n\u{2028}\0";
    let run = server.client.submit(json!({ "capability": "agent.echo", "objective": objective })).await;
    let message = server.client.follow(&run).await.until("message").await;
    assert_eq!(message["content"], format!("completed {objective}"));
}

#[tokio::test]
async fn a_subscriber_that_does_not_read_holds_nothing_up_and_misses_nothing() {
    // More than the sockets between them can hold.
    let line = json!({ "type": "agent_thinking", "content": "x".repeat(8000) }).to_string();
    let program = json!(["sh", "-c", "yes \"$0\" | head -n 1500", line]);
    let server = Server::start(json!([{ "type": "command", "protocol": "jsonl", "command": program }])).await;
    let run = server.client.submit(request("agent.run")).await;
    let unread = server.client.follow(&run).await;

    assert_eq!(server.client.finished(&run).await["status"], "completed");
    let events = unread.rest().await;
    assert_eq!(seqs(&events), Vec::from_iter(1..=1503));
}

#[tokio::test]
async fn changes_are_told_to_those_who_may_see_them() {
    let server = server().await;
    let (mut own, mut all) = (server.client.stream("/v1/changes").await, server.approver.stream("/v1/changes").await);
    let hidden = server.approver.submit_and_wait(request("agent.write")).await;
    let run = server.client.submit_and_wait(request("agent.write")).await;
    server.approver.deny(&run["pendingApprovals"][0]).await;

    assert_eq!(all.until("approval").await["runId"], hidden["runId"]);
    assert_eq!(own.find(|change| change["type"] != "catalog").await["runId"], run["runId"]);
    assert_eq!(own.find(|change| change["state"] == "denied").await["runId"], run["runId"]);
    server.dir.config(json!([]));
    own.until("catalog").await;
}

#[tokio::test]
async fn notices_are_a_list_or_a_stream() {
    let server = server().await;
    let mut stream = server.client.stream("/v1/notices").await;
    let mut config = config();
    config[1] = json!({ "id": "down", "type": "fake", "available": false });
    server.dir.config(config);

    let notice = stream.find(|notice| notice["runtimeId"] == "down").await;
    assert!(server.client.list("notices").await.contains(&notice));
}
