//! `Idempotency-Key`.

use futures_util::future::join_all;
use hostler_tests::{Api, Method, Reply, Server, Value, json};

use super::{MARK, request, script, shell};

async fn submit(api: &Api, body: Value) -> Reply {
    Reply::to(api.request(Method::POST, "/v1/runs?wait=60").header("Idempotency-Key", "k").json(&body)).await
}

#[tokio::test]
async fn a_key_gives_one_run_across_races_restarts_and_the_loss_of_its_runtime() {
    let mut server = Server::start(json!([shell([script("mark", MARK)])])).await;
    let replies = join_all((0..20).map(|_| submit(&server.client, request("mark", "once")))).await;
    assert_eq!(replies.iter().filter(|reply| reply.status == 201).count(), 1);
    assert!(replies.iter().all(|reply| reply.body == replies[0].body), "{replies:#?}");

    server.dir.config(json!([{ "type": "fake" }]));
    server.restart().await;
    let repeat = submit(&server.client, json!({ "objective": "once", "capability": "mark" })).await;
    assert_eq!((repeat.status, &repeat.body), (200, &replies[0].body));
    assert_eq!(server.dir.read("marks"), "once\n");
}

#[tokio::test]
async fn a_key_belongs_to_one_request_of_one_token() {
    let server = Server::start(json!([{ "type": "fake" }])).await;
    let first = submit(&server.client, request("agent.echo", "one")).await.ok();
    submit(&server.client, request("agent.echo", "two")).await.refused(422, "idempotency_conflict");
    let others = submit(&server.named("other", "client").await, request("agent.echo", "one")).await.ok();
    assert_ne!(others["runId"], first["runId"]);
}

#[tokio::test]
async fn twins_spend_one_use_of_a_grant() {
    let server = Server::start(json!([shell([super::mutating("edit", MARK)])])).await;
    let terms = json!({ "kinds": ["write"], "runtimeId": "sh", "expiresAt": "2999-01-01T00:00:00Z" });
    server.approver.post("/v1/grants", terms).await.ok();
    join_all((0..20).map(|_| submit(&server.client, request("edit", "once")))).await;
    assert_eq!(server.approver.list("grants").await[0]["uses"], 1);
}
