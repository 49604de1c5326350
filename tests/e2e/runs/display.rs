//! What the host adds to events: activity, the public view and prompt-cache diagnostics.

use hostler_tests::{Server, json};

use super::{request, shell, talking, with};

#[tokio::test]
async fn the_public_view_has_activity_and_commentary_and_nothing_private() {
    let body = r#"echo '{"type":"agent_thinking","content":"private"}'
        echo '{"type":"tool_started","tool":"read_file","callId":"1","args":{"path":"/private/plan.md"}}'
        echo '{"type":"tool_finished","tool":"read_file","callId":"1","resultSummary":"private"}'
        echo '{"type":"message","content":"The plan is **sound**.","activity":{"text":"private"}}'"#;
    let server = Server::start(json!([shell([talking("read", body)])])).await;
    let run = server.client.submit_and_wait(request("read", "private")).await;
    let path = format!("/v1/runs/{}/events?view=public", run["runId"].as_str().unwrap());
    let public = server.client.stream(&path).await.rest().await;

    assert!(!json!(public).to_string().contains("private"));
    assert_eq!(public.len(), server.client.events(&run).await.len());
    assert_eq!([&public[3]["activity"]["text"], &public[4]["activity"]["text"]], ["Reading plan.md"; 2]);
    assert_eq!(public[5]["commentary"], "The plan is sound.");
}

#[tokio::test]
async fn the_first_event_says_when_the_effective_prompt_has_changed() {
    let server = Server::start(json!([{ "type": "fake", "defaults": { "systemPrompt": "Be brief." } }])).await;
    let report = async |more| {
        let run = server.client.submit(with(request("agent.echo", ""), more)).await;
        server.client.events(&run).await[0]["promptCache"].clone()
    };
    let first = report(json!({})).await;
    assert_eq!(report(json!({ "systemPrompt": "Be brief." })).await["reason"], "stable_prompt_reused");
    let changed = report(json!({ "systemPrompt": "Be thorough." })).await;
    assert_eq!((&changed["cacheBreak"], &changed["previousHash"]), (&json!(true), &first["hash"]));
}
