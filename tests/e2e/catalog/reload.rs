//! What an edit touches, and what it leaves alone.

use std::fs;

use hostler::{ErrorCode, Host, Storage};
use hostler_tests::{Scratch, Server, Value, eventually, is_alive, json};

use super::{agent_ids, announced, completed, fake, finding, gateway::Gateway};

/// A runtime whose runs print `word` once the file that their objective names exists.
fn waiter(id: &str, word: &str) -> Value {
    let script = format!(r#"until [ -e "$0" ]; do sleep 0.05; done; printf {word}"#);
    json!({ "id": id, "type": "command", "command": ["sh", "-c", script, "./{objective}"] })
}

fn when(file: &str) -> Value {
    json!({ "agent": "w::agent.run", "objective": file })
}

async fn exits(runtime: &Value) {
    eventually("the old worker to exit", async || !is_alive(runtime["pid"].as_u64().unwrap())).await;
}

#[tokio::test]
async fn an_edit_adds_a_runtime_while_anothers_run_goes_on() {
    let server = Server::start(json!([waiter("w", "undisturbed")])).await;
    let before = server.client.runtime("w", "up").await;
    let run = server.client.reaches(&server.client.submit(when("go")).await, "running").await;

    server.dir.config(json!([fake("added"), waiter("w", "undisturbed")]));
    server.client.runtime("added", "up").await;
    completed(&server.client, json!({ "capability": "agent.echo" })).await;
    assert_eq!(server.client.runtime("w", "up").await["pid"], before["pid"]);
    server.dir.write("go", "");
    assert_eq!(server.client.finished(&run).await["result"]["content"], "undisturbed");
}

#[tokio::test]
async fn a_changed_entry_gets_new_runs_while_the_old_instance_finishes_its_own() {
    let server = Server::start(json!([waiter("w", "old")])).await;
    let old = server.client.runtime("w", "up").await;
    let run = server.client.reaches(&server.client.submit(when("go")).await, "running").await;

    server.dir.config(json!([waiter("w", "new")]));
    server.client.listed("runtimes", |runtime| runtime["pid"].is_u64() && runtime["pid"] != old["pid"]).await;
    assert_eq!(completed(&server.client, when(".")).await["result"]["content"], "new");
    server.dir.write("go", "");
    assert_eq!(server.client.finished(&run).await["result"]["content"], "old");
    exits(&old).await;
}

#[tokio::test]
async fn a_removed_entry_finishes_its_runs_and_fails_those_that_wait() {
    let mut entry = waiter("w", "drained");
    entry["limits"] = json!({ "maxConcurrency": 1 });
    let server = Server::start(json!([entry])).await;
    let old = server.client.runtime("w", "up").await;
    let running = server.client.reaches(&server.client.submit(when("go")).await, "running").await;
    let queued = server.client.submit(when(".")).await;

    server.dir.config(json!([]));
    assert_eq!(server.client.finished(&queued).await["error"]["code"], "runtime_removed");
    assert!(agent_ids(&server.client).await.is_empty());
    server.dir.write("go", "");
    assert_eq!(server.client.finished(&running).await["result"]["content"], "drained");
    exits(&old).await;
}

#[tokio::test]
async fn a_broken_edit_changes_nothing_and_is_reported() {
    let server = Server::start(json!([waiter("w", "good")])).await;
    let before = server.client.runtime("w", "up").await;
    let no_program = json!([{ "id": "w", "type": "command" }]).to_string();
    let edits = [
        ("[\n  { \"id\": \"w\", \"type\": }\n]", "config_malformed", "agent-runtimes.json:2:24"),
        (r#"[{ "id": "w", "type": "command", "capabilites": [] }]"#, "runtime_invalid", "capabilites"),
        (&no_program, "runtime_invalid", "command"),
    ];
    for (text, id, expected) in edits {
        server.dir.write("agent-runtimes.json", text);
        let message = finding(&server, id).await;
        assert!(message.contains(expected), "{message}");
        server.process.prints(&message).await;
        assert_eq!(completed(&server.client, when(".")).await["result"]["content"], "good");

        server.dir.config(json!([waiter("w", "good")]));
        let is_clean = async || server.client.get("/v1/runtimes").await.ok()["findings"] == json!([]);
        eventually("the finding to go", is_clean).await;
    }
    assert_eq!(server.client.runtime("w", "up").await["pid"], before["pid"]);
}

#[tokio::test]
async fn an_edit_to_dotenv_touches_only_the_entries_that_use_it() {
    let gateway = Gateway::serving(json!([{ "name": "x" }]));
    let server = Server::start(json!([fake("steady"), waiter("w", "${WORD}")])).await;
    let steady = server.client.runtime("steady", "up").await;
    server.client.runtime("w", "skipped").await;

    server.dir.dotenv("WORD=first\n");
    let first = server.client.runtime("w", "up").await;
    server
        .dir
        .dotenv(&format!("WORD=first\nGATEWAY_PORT={}\nGATEWAY_ENABLED=1\nGATEWAY_AUTH_TOKEN=t\n", gateway.port()));
    assert_eq!(server.client.runtime("deepagents", "up").await["implied"], true);
    assert_eq!(gateway.script().authorization.as_deref(), Some("Bearer t"));
    assert_eq!(server.client.runtime("w", "up").await["pid"], first["pid"]);

    server.dir.dotenv("WORD=second\n");
    exits(&first).await;
    assert_eq!(completed(&server.client, when(".")).await["result"]["content"], "second");
    assert_eq!(agent_ids(&server.client).await, ["steady::agent.echo", "w::agent.run"]);
    assert_eq!(server.client.runtime("steady", "up").await["pid"], steady["pid"]);
}

#[tokio::test]
async fn a_plugin_that_is_copied_in_brings_its_entry_to_life_beside_another() {
    let server = Server::start(json!([{ "type": "hello" }, fake("demo")])).await;
    server.client.runtime("hello", "skipped").await;

    let files = ["hello", "fake"].map(|name| server.dir.plugin(name));
    let hello = server.client.runtime("hello", "up").await;
    let demo = server.client.listed("runtimes", |it| it["id"] == "demo" && it["pluginSha256"].is_string()).await;
    assert_ne!(hello["pluginSha256"], demo["pluginSha256"]);
    for (capability, answer) in [("agent.hello", "Hello, Ada!"), ("agent.echo", "completed Ada")] {
        let run = completed(&server.client, json!({ "capability": capability, "objective": "Ada" })).await;
        assert_eq!(run["result"]["content"], answer);
    }

    files.iter().for_each(|file| fs::remove_file(file).unwrap());
    server.client.listed("runtimes", |it| it["id"] == "demo" && it["pluginSha256"].is_null()).await;
    announced(&server, "hello", &["runtime_skipped", "runtime_recovered", "runtime_skipped"]).await;
    announced(&server, "demo", &[]).await;
}

#[tokio::test]
async fn under_constant_edits_no_request_fails_or_sees_a_mixture() {
    // Every version gives the capability `x` a new runtime, and takes it from the other one.
    let config = |version: usize| {
        let entry =
            |id, is_home| json!({ "id": id, "type": "fake", "capabilities": [if is_home { "x" } else { "y" }] });
        json!([
            entry("a", version.is_multiple_of(2)),
            entry("b", !version.is_multiple_of(2)),
            waiter("w", &format!("v{version}"))
        ])
    };
    let server = Server::start(config(0)).await;
    for version in 1..=10 {
        server.dir.config(config(version));
        let has_arrived = async || {
            let explained = server.dir.hostler(["run", "--explain", "--json", "--capability", "x", "hi"]);
            assert_eq!(explained.run().await.success().json()["candidates"].as_array().unwrap().len(), 1);
            let answer = completed(&server.client, when(".")).await["result"]["content"].clone();
            assert!(answer == format!("v{version}") || answer == format!("v{}", version - 1), "{answer}");
            answer == format!("v{version}")
        };
        eventually("the new version", has_arrived).await;
    }
}

#[tokio::test]
async fn an_approval_is_not_spent_on_an_entry_that_is_being_replaced() {
    let mutating = json!([{ "name": "x", "mutationClass": "write" }]);
    let (old, new) = (Gateway::serving(mutating.clone()), Gateway::serving(mutating));
    let server = Server::start_in(&Scratch::with_config(json!([old.entry("deep")]))).await;
    let run = server.client.submit(json!({ "capability": "x" })).await;
    let first = server.client.pending_approval(&run).await;

    new.script().is_silent = true;
    server.dir.config(json!([new.entry("deep"), fake("marker")]));
    server.client.runtime("marker", "up").await;
    server.approver.decide(&first, json!({ "approved": true })).await;
    completed(&server.client, json!({ "agent": "marker::agent.echo" })).await;
    new.script().is_silent = false;

    let second = server.approver.listed("approvals", |approval| approval["approvalId"] != first["approvalId"]).await;
    assert!(old.script().runs.is_empty() && new.script().runs.is_empty());
    server.approver.approve(&second).await;
    assert_eq!(server.client.finished(&run).await["status"], "completed");
    assert_eq!((old.script().runs.len(), new.script().runs.len()), (0, 1));
}

#[tokio::test]
async fn a_host_that_reads_a_file_takes_no_config_as_a_value() {
    let dir = Scratch::with_config(json!([]));
    let builder = Host::builder().dir(dir.path()).env([("", ""); 0]).storage(Storage::Memory);
    let (host, approver) = builder.start_with_approver().await.unwrap();
    let refusal = approver.set_config(json!([{ "id": "value", "type": "fake" }])).await.unwrap_err();
    assert_eq!(refusal.code, ErrorCode::InvalidRequest);

    dir.config(json!([{ "id": "file", "type": "fake" }]));
    host.reload().await;
    assert_eq!(host.runtimes().runtimes[0].id, "file");
}
