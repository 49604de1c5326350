//! A runtime that is down.

use hostler_tests::{Server, Signal, Value, eventually, json, send_signal};

use super::{agent_ids, announced, completed, fake, gateway::Gateway};

fn rescanned(runtimes: Value) -> Value {
    json!({ "runtimes": runtimes, "rescanMs": 100 })
}

async fn several_rescans(gateway: &Gateway) {
    let probes = gateway.script().probes;
    eventually("three more probes", async || gateway.script().probes >= probes + 3).await;
}

#[tokio::test]
async fn one_that_has_never_answered_has_no_agents_and_is_named_in_the_hint() {
    let mut gateway = Gateway::down();
    let server = Server::start(json!({ "runtimes": [gateway.entry("deep")], "rescanMs": 600_000 })).await;
    let listed = server.client.get("/v1/agents").await.ok();
    assert_eq!((&listed["agents"], &listed["unavailable"][0]["runtimeId"]), (&json!([]), &json!("deep")));
    assert_eq!(server.client.runtime("deep", "down").await["stale"], false);
    let said = server.client.post("/v1/runs", json!({ "capability": "x" })).await.refused(404, "capability_not_found");
    assert!(said.contains("\"deep\""), "{said}");

    // It is probed long before its rescan.
    gateway.serve(json!([{ "name": "x" }]));
    announced(&server, "deep", &["runtime_unavailable", "runtime_recovered"]).await;
    completed(&server.client, json!({ "capability": "x" })).await;
}

#[tokio::test]
async fn one_that_answered_before_keeps_its_agents_until_it_answers_again_or_is_removed() {
    let (mut gateway, clock) =
        (Gateway::serving(json!([{ "name": "x" }, { "name": "y" }])), Gateway::serving(json!([])));
    let server = Server::start(rescanned(json!([gateway.entry("deep"), clock.entry("clock")]))).await;

    gateway.stop().await;
    assert_eq!(server.client.runtime("deep", "down").await["stale"], true);
    let kept = server.client.list("agents").await;
    several_rescans(&clock).await;
    assert_eq!(server.client.list("agents").await, kept);
    assert_eq!((kept.len(), &kept[0]["health"]), (2, &json!("available")));
    assert!(announced(&server, "deep", &["runtime_unavailable"]).await[0].contains("2 last known capabilities"));
    let run = server.client.submit_and_wait(json!({ "capability": "x" })).await;
    assert_eq!(run["error"]["code"], "runtime_unavailable");

    gateway.serve(json!([]));
    assert_eq!(server.client.runtime("deep", "up").await["stale"], false);
    assert!(agent_ids(&server.client).await.is_empty());
    gateway.script().capabilities = json!([{ "name": "z" }]);
    server.client.listed("agents", |agent| agent["agentInstanceId"] == "deep::z").await;
    gateway.stop().await;
    announced(&server, "deep", &["runtime_unavailable", "runtime_recovered", "runtime_unavailable"]).await;
    announced(&server, "clock", &[]).await;

    server.dir.config(json!([]));
    let nothing = json!({ "agents": [], "unavailable": [], "skipped": [] });
    eventually("it to be forgotten", async || server.client.get("/v1/agents").await.ok() == nothing).await;
}

#[tokio::test]
async fn a_flag_that_is_declared_during_an_outage_applies_at_once() {
    let mut gateway = Gateway::serving(json!([{ "name": "x" }]));
    let server = Server::start(rescanned(json!([gateway.entry("deep")]))).await;
    gateway.stop().await;
    server.client.runtime("deep", "down").await;

    let mut entry = gateway.entry("deep");
    entry["capabilities"] = json!([{ "name": "x", "mutationClass": "write" }]);
    server.dir.config(rescanned(json!([entry])));
    server.client.listed("agents", |agent| agent["description"]["capabilities"][0]["mutationClass"] == "write").await;
    assert_eq!(server.client.submit_and_wait(json!({ "capability": "x" })).await["status"], "waiting_approval");
    announced(&server, "deep", &["runtime_unavailable"]).await;
}

#[tokio::test]
async fn drift_and_a_skipped_entry_are_announced_once() {
    let gateway = Gateway::serving(json!([{ "name": "x" }, { "name": "undeclared" }]));
    let mut entry = gateway.entry("deep");
    entry["capabilities"] = json!(["x", "unserved"]);
    let odd = json!({ "id": "odd", "type": "unheard-of" });
    let server = Server::start(rescanned(json!([entry, odd]))).await;
    assert_eq!(agent_ids(&server.client).await, ["deep::x"]);

    server.dir.config(rescanned(json!([fake("first"), entry, odd])));
    server.client.runtime("first", "up").await;
    several_rescans(&gateway).await;
    assert!(announced(&server, "deep", &["capability_drift"]).await[0].contains("\"unserved\""));
    announced(&server, "odd", &["runtime_skipped"]).await;
    assert_eq!(server.log().matches("capability_drift").count(), 1);
}

#[tokio::test]
async fn a_worker_that_dies_is_down_until_it_has_been_started_again() {
    let server = Server::start(json!([fake("demo")])).await;
    let before = server.client.runtime("demo", "up").await;
    send_signal(before["pid"].as_u64().unwrap(), Signal::KILL);

    announced(&server, "demo", &["runtime_unavailable", "runtime_recovered"]).await;
    let after = server.client.runtime("demo", "up").await;
    assert!(after["pid"] != before["pid"] && after["restarts"] == 1, "{after:#}");
    completed(&server.client, json!({ "capability": "agent.echo" })).await;
}
