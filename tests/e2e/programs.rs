//! Local programs as runtimes, through the whole host.

use hostler_tests::{Scratch, Server, Value, eventually, is_alive, json};

/// Ignores `SIGTERM`, as does the grandchild that it starts.
const STUBBORN: &str = "trap '' TERM; sleep 600 & echo $$ $! > pids.new; mv pids.new pids; wait";

async fn start_stubborn(mut entry: Value) -> (Server, Value, Vec<u32>) {
    entry["command"] = json!(["sh", "-c", STUBBORN]);
    let dir = Scratch::with_config(json!([entry]));
    let server = Server::start_in(&dir).await;
    let run = server.client.submit(json!({ "capability": "agent.run", "objective": "stay" })).await;
    eventually("the program to start", async || dir.join("pids").exists()).await;
    (server, run, dir.read("pids").split_whitespace().map(|pid| pid.parse().unwrap()).collect())
}

async fn all_end(pids: &[u32]) {
    assert_eq!(pids.len(), 2);
    eventually("the program and its child to end", async || !pids.iter().any(|&pid| is_alive(pid))).await;
}

#[tokio::test]
async fn a_killed_host_leaves_no_child_or_grandchild() {
    let (mut server, _, pids) = start_stubborn(json!({ "type": "command" })).await;
    assert!(pids.iter().all(|&pid| is_alive(pid)));
    server.kill().await;
    all_end(&pids).await;
}

#[tokio::test]
async fn a_time_out_ends_the_whole_group() {
    for isolation in ["process", "in-process"] {
        let entry = json!({ "type": "command", "runTimeoutMs": 3000, "isolation": isolation });
        let (server, run, pids) = start_stubborn(entry).await;
        assert_eq!(server.client.finished(&run).await["error"]["code"], "run_timeout");
        all_end(&pids).await;
    }
}

#[tokio::test]
async fn a_key_of_the_wrong_type_is_reported_with_the_right_one() {
    let dir = Scratch::with_config(json!([{ "type": "acp", "command": { "program": "cat" } }]));
    let report = dir.hostler(["config", "--json"]).run().await.exits(2).json();
    let message = report["findings"][0]["message"].as_str().unwrap();
    assert!(message.contains("command") && message.contains("array"), "{message}");
}

#[tokio::test]
async fn init_writes_an_entry_for_each_agent_on_the_path_and_starts_none() {
    const AGENTS: [&str; 6] = ["claude", "codex", "gemini", "opencode", "claude-agent-acp", "codex-acp"];
    let dir = Scratch::new();
    for name in AGENTS {
        dir.script(format!("bin/{name}"), "echo > started");
    }
    dir.write("other/claude", "not executable");
    let hostler = async |path: &str, args: &[&str]| {
        dir.hostler(args).args(["--json"]).env("PATH", dir.join(path)).run().await.success().json()
    };
    assert_eq!(hostler("other", &["init", "--dir", "other"]).await["found"], json!([]));
    assert_eq!(hostler("bin", &["init"]).await["found"], json!(AGENTS));
    assert_eq!(hostler("bin", &["config"]).await["findings"], json!([]));

    let listing = hostler("bin", &["agents"]).await;
    let (gated, free): (Vec<_>, Vec<_>) = (listing["agents"].as_array().unwrap().iter())
        .partition(|agent| agent["description"]["capabilities"][0]["mutationClass"] == "write");
    let free: Vec<_> = free.iter().map(|agent| &agent["agentInstanceId"]).collect();
    assert_eq!(free, ["claude::agent.review", "codex::agent.review"]);
    assert_eq!(gated.len(), AGENTS.len());
    assert!(!dir.join("started").exists());
}
