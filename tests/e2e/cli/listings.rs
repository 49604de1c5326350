//! The commands that only read.

use hostler_tests::{Scratch, Server, Value, column, json};

use super::{assert_has, json_of, text, waiting_approval, with_and_without_server, workshop};

#[tokio::test]
async fn json_is_the_routes_reply() {
    let server = Server::start_in(&workshop()).await;
    let run = json_of(&server.dir, &["run", "-c", "echo", "x"]).await;
    waiting_approval(&server.dir, "y").await;
    let (run_id, run_path) = (text(&run, "runId"), format!("/v1/runs/{}", text(&run, "runId")));
    let cases: [(&[&str], &str); 8] = [
        (&["agents"], "/v1/agents"),
        (&["runtimes"], "/v1/runtimes"),
        (&["plugins"], "/v1/plugins"),
        (&["runs", "--limit", "1"], "/v1/runs?limit=1"),
        (&["approvals"], "/v1/approvals"),
        (&["grant", "list"], "/v1/grants"),
        (&["token", "list"], "/v1/tokens"),
        (&["show", run_id], &run_path),
    ];
    for (args, path) in cases {
        let (printed, served) = (json_of(&server.dir, args).await, server.approver.get(path).await.ok());
        assert_eq!(without_probe_times(printed), without_probe_times(served), "{args:?}");
    }
    assert_eq!(run, server.client.run(run_id).await);

    let lines = server.dir.hostler(["--json", "events", run_id]).run().await.success().stdout;
    let events: Vec<Value> = lines.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(events, server.client.events(run_id).await);

    let refused = server.dir.hostler(["run", "--json", "-c", "juggle", "x"]).run().await.exits(4).json();
    assert_eq!(refused, server.client.post("/v1/runs", json!({ "capability": "juggle", "objective": "x" })).await.body);
}

fn without_probe_times(mut reply: Value) -> Value {
    for item in reply.as_object_mut().unwrap().values_mut().filter_map(Value::as_array_mut).flatten() {
        item.as_object_mut().unwrap().remove("lastSeenAt");
    }
    reply
}

#[tokio::test]
async fn a_unique_start_or_end_names_a_run() {
    with_and_without_server(async |dir| {
        let runs = [json_of(dir, &["run", "echo one"]).await, json_of(dir, &["run", "echo two"]).await];
        let id = text(&runs[0], "runId");
        for part in [&id[..30], &id[28..], id] {
            assert_eq!(json_of(dir, &["show", part]).await, runs[0]);
        }
        assert_has(&dir.hostler(["show", &id[..2]]).run().await.exits(2).stderr, &["more than one run", &id[28..]]);
    })
    .await;
}

#[tokio::test]
async fn a_listing_waits_for_first_probes_and_says_what_falls_short() {
    let dir = Scratch::with_config(json!([
        { "id": "well", "type": "fake" }, { "id": "ill", "type": "fake", "available": false }, { "id": "odd", "type": "hello" },
    ]));
    let agents = dir.hostler(["agents"]).run().await.success();
    assert_has(&agents.stdout, &["well::agent.echo"]);
    assert_has(&agents.stderr, &["\"ill\" is down", "\"odd\" is skipped"]);

    dir.plugin("hello");
    assert_eq!(
        column(json_of(&dir, &["runtimes"]).await["runtimes"].as_array().unwrap(), "state"),
        ["down", "up", "up"]
    );
    assert_has(&dir.hostler(["plugins"]).run().await.success().stdout, &["bundled", "libhostler_provider_hello.so"]);
    assert!(!dir.join(".hostler").exists());
}

#[tokio::test]
async fn reading_the_journal_or_the_config_contacts_no_runtime() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let dir = workshop();
    let run = json_of(&dir, &["run", "echo x"]).await;
    dir.config(json!([{ "type": "deepagents", "endpoint": format!("http://{}", listener.local_addr().unwrap()), "timeoutMs": 500 }]));

    let id = text(&run, "runId");
    let commands: [&[&str]; 7] =
        [&["runs"], &["show", id], &["events", id], &["approvals"], &["plugins"], &["config"], &["token", "list"]];
    for args in commands {
        dir.hostler(args).run().await.success();
        assert!(listener.accept().is_err(), "{args:?} made a connection");
    }
    dir.hostler(["runtimes"]).run().await.success();
    assert!(listener.accept().is_ok());
}
