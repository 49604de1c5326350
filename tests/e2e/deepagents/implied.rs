//! `GATEWAY_ENABLED`, with no config file.

use faulty_gateway::{Gateway, Generation, Options};
use hostler_tests::{Scratch, Server, column, json};

use super::BOTH;

const TOKEN: &str = "the-gateways-own-token";

fn gateway(generation: Generation) -> Gateway {
    Gateway::with(Options { generation, token: Some(TOKEN), ..Options::default() })
}

async fn serve(gateway: &Gateway, token: &str) -> Server {
    let command = Scratch::new().serve().env("GATEWAY_ENABLED", "true").env("GATEWAY_AUTH_TOKEN", token);
    Server::launch(command.env("GATEWAY_PORT", gateway.port().to_string())).await
}

#[tokio::test]
async fn a_mutating_run_completes_after_one_approval() {
    for generation in BOTH {
        let gateway = gateway(generation);
        let server = serve(&gateway, TOKEN).await;
        assert_eq!(server.client.runtime("deepagents", "up").await["implied"], true);

        let run = server.client.submit(json!({ "capability": "agent.research", "objective": "it" })).await;
        let approval = server.client.pending_approval(&run).await;
        assert_eq!((&approval["origin"], &approval["target"]), (&json!("host"), &json!(gateway.endpoint())));
        assert!(gateway.calls("/runs").is_empty());

        server.approver.approve(&approval).await;
        assert_eq!(server.client.finished(&run).await["result"]["content"], "completed it");
        let decisions = gateway.calls("/approve");
        assert_eq!(decisions.len(), 1);
        assert_eq!((&decisions[0].body["approved"], &decisions[0].body["scope"]), (&json!(true), &json!(["ingest"])));
        let events = json!(server.client.events(&run).await).to_string();
        assert!(!events.contains(&gateway.newest_run()) && !events.contains("checkpoint"), "{events}");
    }
}

#[tokio::test]
async fn a_later_request_needs_a_person_and_its_denial_reaches_the_gateway() {
    let gateway = gateway(Generation::Current);
    let server = serve(&gateway, TOKEN).await;
    let run = server.client.submit(json!({ "capability": "agent.research", "objective": "hold" })).await;
    server.approver.approve(&server.client.pending_approval(&run).await).await;
    server.client.follow(&run).await.until("tool_finished").await;

    let proposal = json!({ "summary": "more", "mutations": [{ "kind": "ingest", "summary": "more" }] });
    let again = json!({ "type": "approval_required", "approvalId": "a-2", "proposal": proposal });
    gateway.emit(&gateway.newest_run(), again);
    server.approver.deny(&server.client.pending_approval(&run).await).await;

    assert_eq!(server.client.finished(&run).await["status"], "cancelled");
    gateway.await_calls("/cancel", 1).await;
    let denial = &gateway.calls("/approve")[1].body;
    assert_eq!((&denial["approvalId"], &denial["approved"]), (&json!("a-2"), &json!(false)));
}

#[tokio::test]
async fn a_wrong_token_is_reported_with_its_cure_and_not_shown() {
    let gateway = gateway(Generation::Current);
    let server = serve(&gateway, "a-token-that-is-wrong").await;
    let error = server.client.runtime("deepagents", "down").await["error"].to_string();
    assert!(error.contains("401") && error.contains("GATEWAY_AUTH_TOKEN"), "{error}");
    assert!(!server.log().contains("a-token-that-is-wrong"));
}

#[tokio::test]
async fn one_command_reaches_the_gateway_through_dotenv_and_ignores_a_proxy() {
    let (gateway, proxy) = (gateway(Generation::Current), Gateway::start(Generation::Current));
    let dir = Scratch::new();
    dir.dotenv(&format!("GATEWAY_ENABLED=yes\nGATEWAY_PORT={}\nGATEWAY_AUTH_TOKEN={TOKEN}\n", gateway.port()));
    let command = dir.hostler(["run", "--capability", "agent.review", "it"]).env("http_proxy", proxy.endpoint());
    assert_eq!(command.run().await.success().stdout.trim(), "completed it");
    assert!(proxy.calls("").is_empty());
}

#[tokio::test]
async fn the_plugin_file_serves_it_as_the_bundled_provider_does() {
    let gateway = gateway(Generation::Early);
    let dir = Scratch::new();
    dir.plugin("deepagents");
    dir.dotenv(&format!("GATEWAY_ENABLED=1\nGATEWAY_PORT={}\nGATEWAY_AUTH_TOKEN={TOKEN}\n", gateway.port()));
    let server = Server::start_in(&dir).await;
    let file = server.client.listed("plugins", |it| it["source"] == "file" && it["state"] == "loaded").await;
    server.client.listed("runtimes", |it| it["pluginSha256"] == file["sha256"] && it["state"] == "up").await;

    let run = server.client.submit(json!({ "capability": "agent.review", "objective": "it" })).await;
    let kinds = ["run_created", "run_started", "tool_started", "tool_finished", "message", "run_completed"];
    assert_eq!(column(&server.client.events(&run).await, "type"), kinds);
}
