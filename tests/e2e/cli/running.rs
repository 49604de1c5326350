//! `run` from a script.

use futures_util::future::join_all;
use hostler_tests::{Scratch, Server, Signal, column, json};

use super::{assert_has, json_of, text, with_and_without_server, workshop};

#[tokio::test]
async fn the_result_alone_is_on_stdout() {
    with_and_without_server(async |dir| {
        let output = dir.hostler(["run", "-c", "echo", "two", "words"]).run().await.success();
        assert_eq!(output.stdout, "two words\n");
        assert_has(&output.stderr, &["shop::echo", "✓ completed"]);

        let piped = dir.hostler(["run", "--agent", "shop::echo", "-"]).stdin("from\tstdin\n").run().await.success();
        assert_eq!(piped.stdout, "from\tstdin\n");
        let greeted = dir.hostler(["run", "--arg", "name=a=b", "greet them"]).run().await.success();
        assert_eq!(greeted.stdout, "hello a=b\n");
    })
    .await;
}

#[tokio::test]
async fn each_outcome_has_its_exit_code_and_says_why() {
    with_and_without_server(async |dir| {
        let cases: [(&[&str], i32, &str); 12] = [
            (&["run", "-c", "fail", "x"], 1, "out of coal"),
            (&["run"], 2, "OBJECTIVE"),
            (&["run", "-c", "echo", "-a", "shop::echo", "x"], 2, "cannot be used with"),
            (&["run", "-c", "echo", "--arg", "n:={", "x"], 2, "not JSON"),
            (&["run", "-c", "echo", "--operation", "dance", "x"], 2, "dance"),
            (&["show", "nothing"], 2, "there is no run \"nothing\""),
            (&["cancel", ""], 2, "the id is empty"),
            (&["--dir", "mistyped", "run", "x"], 2, "mistyped is not a directory"),
            (&["run", "-c", "write", "x"], 3, "hostler approve "),
            (&["run", "-c", "juggle", "x"], 4, "juggle"),
            (&["run", "-c", "gret", "x"], 4, "Did you mean \"greet\"?"),
            (&["run", "-a", "shop::gret", "x"], 4, "Did you mean \"greet\"?"),
        ];
        for (args, code, reason) in cases {
            let output = dir.hostler(args).run().await.exits(code);
            assert_has(&output.stderr, &[reason]);
            assert_eq!(output.stdout, "", "{args:?}");
        }
    })
    .await;
}

#[tokio::test]
async fn a_missing_capability_comes_with_the_mistake_in_the_config() {
    let capability = json!({ "name": "work", "mutationClas": "write" });
    let dir = Scratch::with_config(json!([{ "id": "demo", "type": "fake", "capabilities": [capability] }]));
    assert_has(
        &dir.hostler(["run", "-c", "work", "x"]).run().await.exits(4).stderr,
        &["mutationClas", "mutationClass"],
    );
}

#[tokio::test]
async fn a_repeated_key_gives_the_same_run_and_labels_find_it() {
    with_and_without_server(async |dir| {
        let args = ["run", "-c", "echo", "--idempotency-key", "k1", "--label", "ticket=a:1", "once"];
        let first = json_of(dir, &args).await;
        assert_eq!(json_of(dir, &args).await, first);
        json_of(dir, &["run", "-c", "echo", "other"]).await;
        assert_eq!(json_of(dir, &["runs", "--label", "ticket=a:1"]).await["runs"], json!([first]));
        json_of(dir, &["run", "-c", "echo", "--label", "ticket=b:2", "not meant"]).await;
        assert_has(&dir.hostler(["runs", "--label", "ticket:b=2"]).run().await.exits(2).stderr, &["with a colon"]);

        let conflict = dir.hostler(["run", "--json", "-c", "echo", "--idempotency-key", "k1", "twice"]).run().await;
        assert_eq!(conflict.exits(2).json()["error"]["code"], "idempotency_conflict");
    })
    .await;
}

#[tokio::test]
async fn explain_names_the_agent_and_the_gate_and_runs_nothing() {
    let dir = workshop();
    let output = dir.hostler(["run", "--explain", "write this down"]).run().await.success();
    assert_has(&output.stdout, &["shop::write", "needed first", "the capability's name or alias is in"]);
    assert!(!dir.join(".hostler").exists() && !dir.join("written").exists());

    dir.config(json!({ "runtimes": [{ "type": "fake" }], "defaultCapability": "agent.echo" }));
    let output = dir.hostler(["run", "--explain", "anything"]).run().await.success();
    assert_has(&output.stdout, &["defaultCapability applies", "not needed"]);
}

#[tokio::test]
async fn a_follow_up_gets_the_session_and_the_workspace_of_the_earlier_run() {
    let dir = Scratch::new();
    let agent = dir.script(
        "agent",
        r#"read -r request
        case $request in *'"session":"s1"'*) turn=second ;; *) turn=first ;; esac
        printf '{"type":"run_completed","session":"s1","result":{"content":"%s in %s"}}\n' $turn "${PWD##*/}""#,
    );
    dir.write("shed/.keep", "");
    dir.config(
        json!([{ "type": "command", "protocol": "jsonl", "command": [agent], "workspaces": { "shed": "shed" } }]),
    );

    let first = json_of(&dir, &["run", "-c", "agent.run", "--workspace", "shed", "x"]).await;
    assert_eq!(first["result"]["content"], "first in shed");
    let second = dir.hostler(["run", "--continue", &text(&first, "runId")[28..], "and then"]).run().await.success();
    assert_eq!(second.stdout, "second in shed\n");
}

#[tokio::test]
async fn detach_needs_a_server_and_leaves_the_run_with_it() {
    let dir = workshop();
    let detach = dir.hostler(["run", "--detach", "-c", "hold", "x"]);
    assert_has(&detach.run().await.exits(2).stderr, &["needs a server"]);

    let server = Server::start_in(&dir).await;
    let run_id = detach.run().await.success().stdout.trim().to_owned();
    let mut follower = dir.hostler(["events", &run_id, "--follow"]).spawn();
    follower.prints("holding").await;
    let so_far = dir.hostler(["events", &run_id]).run().await.success().stdout;
    assert_has(&so_far, &["run_created", "holding"]);

    assert_has(&dir.hostler(["cancel", &run_id]).run().await.success().stdout, &["cancelled"]);
    assert_has(&follower.wait().await.success().stdout, &["run_cancelled"]);
    assert_eq!(server.client.run(&run_id).await["status"], "cancelled");
}

#[tokio::test]
async fn sigterm_cancels_the_run() {
    with_and_without_server(async |dir| {
        let mut run = dir.hostler(["run", "--json", "-c", "hold", "x"]).spawn();
        run.prints("holding").await;
        run.signal(Signal::TERM);
        assert_eq!(run.wait().await.exits(1).json()["status"], "cancelled");
    })
    .await;
}

#[tokio::test]
async fn commands_that_start_at_once_share_a_new_directory() {
    let dir = workshop();
    let mut held = dir.hostler(["run", "-c", "hold", "held"]).spawn();
    let objectives: Vec<_> = (0..6).map(|index| format!("run {index}")).collect();
    let runs = objectives.iter().map(async |objective| {
        let (run, list) = (dir.hostler(["run", "-c", "echo", objective]), dir.hostler(["runs"]));
        let (run, list) = tokio::join!(run.run(), list.run());
        list.success();
        assert_eq!(run.success().stdout.trim(), objective);
    });
    join_all(runs).await;

    // None of them took the run that was under way for an orphan.
    dir.write("go", "");
    assert_eq!(held.wait().await.success().stdout, "holding\nreleased\n");
    assert_eq!(column(json_of(&dir, &["runs"]).await["runs"].as_array().unwrap(), "status"), ["completed"; 7]);
}

#[tokio::test]
async fn one_command_watches_and_cancels_the_run_of_another() {
    let dir = workshop();
    let mut run = dir.hostler(["run", "-c", "hold", "x"]).spawn();
    run.prints("holding").await;
    let run_id = text(&json_of(&dir, &["runs"]).await["runs"][0], "runId").to_owned();
    let mut follower = dir.hostler(["events", "--follow", &run_id]).spawn();
    follower.prints("holding").await;

    assert_eq!(json_of(&dir, &["cancel", &run_id]).await["status"], "cancelled");
    run.wait().await.exits(1);
    assert_has(&follower.wait().await.success().stdout, &["run_cancelled"]);
}
