//! `serve`, and how the other commands find it.

use std::net::TcpListener;

use hostler_tests::{Scratch, Server, Signal, Value, eventually, is_alive, json};

use super::{assert_has, json_of, text, workshop};

#[tokio::test]
async fn sigterm_lets_a_run_end_and_leaves_no_process() {
    let mut server = Server::start_in(&workshop()).await;
    let worker = server.client.runtime("shop", "up").await["pid"].as_u64().unwrap();
    let mut run = server.dir.hostler(["run", "-c", "hold", "x"]).spawn();
    run.prints("holding").await;

    server.process.signal(Signal::TERM);
    let request = json!({ "capability": "echo", "objective": "x" });
    eventually("new runs to be refused", async || server.client.post("/v1/runs", request.clone()).await.status == 503)
        .await;
    server.dir.write("go", "");
    assert_eq!(run.wait().await.success().stdout, "holding\nreleased\n");
    server.process.wait().await.success();
    assert!(!is_alive(worker));
}

#[tokio::test]
async fn the_grace_ends_by_itself_or_at_a_second_signal() {
    for (grace, second_signal) in [("0.1s", None), ("1h", Some(Signal::INT))] {
        let mut server = Server::launch(workshop().serve().args(["--grace", grace])).await;
        let mut run = server.dir.hostler(["run", "--json", "-c", "hold", "x"]).spawn();
        run.prints("holding").await;
        server.process.signal(Signal::INT);
        server.process.prints("stopping").await;
        second_signal.into_iter().for_each(|signal| server.process.signal(signal));
        server.process.wait().await.success();
        assert_eq!(run.wait().await.exits(1).json()["error"]["code"], "interrupted");
    }
}

#[tokio::test]
async fn sighup_reloads_and_the_log_can_be_json() {
    let mut server = Server::launch(workshop().serve().args(["--log-format", "json"])).await;
    server.dir.config(json!([{ "id": "ill", "type": "fake", "available": false }]));
    server.process.signal(Signal::HUP);
    server.process.prints("SIGHUP").await;
    server.process.prints("runtime_unavailable").await;
    let log = server.stop().await.success().stderr;
    let records: Vec<Value> = log.lines().map(|line| line.parse().unwrap()).collect();
    assert!(records.iter().any(|record| record["runtime"] == "ill" && record["level"] == "WARN"), "{log}");
}

#[tokio::test]
async fn a_taken_port_is_refused_with_a_cure() {
    let server = Server::start_in(&workshop()).await;
    let refused = Scratch::new().hostler(["serve", "--listen", server.address()]).run().await.exits(2);
    assert_has(&refused.stderr, &[server.address(), "--listen"]);
}

#[tokio::test]
async fn a_dead_servers_address_is_never_dialled() {
    let mut server = Server::start_in(&workshop()).await;
    server.kill().await;
    // Its port may be anybody's by now, so the file that it left is pointed at one of the test's.
    let stranger = TcpListener::bind("127.0.0.1:0").unwrap();
    stranger.set_nonblocking(true).unwrap();
    let address = stranger.local_addr().unwrap().to_string();
    let left = server.dir.join(".hostler/servers").read_dir().unwrap().next().unwrap().unwrap().path();
    server.dir.write(&left, server.dir.read(&left).replace(server.address(), &address));

    assert_eq!(server.dir.hostler(["run", "echo alone"]).run().await.success().stdout, "echo alone\n");
    let named = server.dir.hostler(["runs", "--url", &format!("http://{address}")]).run().await.exits(2);
    assert_has(&named.stderr, &["no token", "HOSTLER_TOKEN"]);
    assert!(stranger.accept().is_err());
}

#[tokio::test]
async fn a_followed_run_outlasts_a_restart_on_another_port() {
    let mut server = Server::start_in(&workshop()).await;
    let mut run = server.dir.hostler(["run", "--wait", "-c", "write", "kept"]).spawn();
    run.prints("hostler approve").await;
    let approval = server.approver.list("approvals").await.remove(0);
    let mut events = server.dir.hostler(["events", "--follow", "--json", text(&approval, "runId")]).spawn();
    events.prints("approval_required").await;

    server.restart().await;
    server.approver.approve(&approval).await;
    assert_eq!(run.wait().await.success().stdout, "kept\n");
    let printed: Vec<Value> = events.wait().await.success().stdout.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(printed, server.approver.events(text(&approval, "runId")).await);
}

#[tokio::test]
async fn a_url_takes_a_token_from_the_environment_or_from_that_servers_directory() {
    let server = Server::start_in(&workshop()).await;
    let by_name = server.url.replace("127.0.0.1", "localhost");
    server.dir.hostler(["run", "--detach", "--url", &by_name, "echo x"]).run().await.success();

    let elsewhere = Scratch::new();
    let remote = |args: &[&str]| {
        elsewhere.hostler(args).env("HOSTLER_URL", &server.url).env("HOSTLER_TOKEN", &server.client.token)
    };
    let run = remote(&["run", "--json", "write x"]).run().await.exits(3).json();
    let refused = remote(&["approve", "--json", text(&run["pendingApprovals"][0], "approvalId")]).run().await.exits(2);
    assert_eq!(refused.json()["error"]["code"], "forbidden");
    assert!(!elsewhere.join(".hostler").exists());
}

#[tokio::test]
async fn a_server_that_hangs_up_is_exit_4() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let mut command = Scratch::new().hostler(["agents", "--url", &url]).env("HOSTLER_TOKEN", "any").spawn();
    drop(listener.accept().await.unwrap());
    assert_has(&command.wait().await.exits(4).stderr, &["cannot reach", &url]);
}

#[tokio::test]
async fn another_config_file_is_not_left_to_the_server() {
    let server = Server::start_in(&workshop()).await;
    server.dir.write("other.json", json!([{ "id": "other", "type": "fake" }]).to_string());
    let other = json_of(&server.dir, &["runtimes", "--config", "other.json"]).await;
    assert_eq!(other["runtimes"][0]["id"], "other");
    let same = json_of(&server.dir, &["runtimes", "--config", "./agent-runtimes.json"]).await;
    assert_eq!(same["runtimes"][0]["pid"], server.client.runtime("shop", "up").await["pid"]);
}
