use hostler_tests::{Command, Scratch, Value, json};

use super::{client::initialize, hello, server};

/// `hostler mcp`, for a client that makes one call and leaves.
fn calling(dir: &Scratch, params: Value) -> Command {
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    dir.hostler(["mcp"]).stdin(format!("{}\n{call}\n", initialize()))
}

#[tokio::test]
async fn it_acts_as_the_client_and_leaves_its_run_on_the_server() {
    let server = server().await;
    let command = calling(&server.dir, hello("agent_slow")).env("HOSTLER_APPROVER_TOKEN", &server.approver.token);
    command.run().await.success();
    let run = server.approver.listed("runs", |run| run["status"] == "running").await;
    assert_eq!(run["submittedBy"], "client");

    let output = command.env("HOSTLER_TOKEN", &server.approver.token).run().await.exits(2);
    assert!(output.stdout.is_empty() && output.stderr.contains("approver"), "{output:?}");
}

#[tokio::test]
async fn its_own_host_finishes_the_run_of_a_client_that_has_left() {
    let dir = Scratch::with_config(json!([{ "id": "demo", "type": "fake", "autoCompleteMs": 8000 }]));
    let output = calling(&dir, hello("agent_echo")).run().await.success();
    assert!(output.stdout.lines().all(|line| serde_json::from_str::<Value>(line).unwrap()["jsonrpc"] == "2.0"));
    let run = &dir.hostler(["runs", "--json"]).run().await.success().json()["runs"][0];
    assert_eq!((&run["status"], &run["submittedBy"]), (&json!("completed"), &json!("client")));
}
