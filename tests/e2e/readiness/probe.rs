use hostler_tests::{Scratch, Value, json};

use super::{check, lines, report};

const BASELINES: &str = "probe-baselines.json";

/// `read` answers with the file `answer`, and `write` mutates.
fn configure(dir: &Scratch, probes: Value) {
    let capabilities = json!([
        { "name": "read", "command": ["cat", "answer"] },
        { "name": "write", "command": ["touch", "wrote"], "mutationClass": "write" },
    ]);
    dir.config(
        json!({ "runtimes": [{ "id": "r", "type": "command", "capabilities": capabilities }], "probes": probes }),
    );
}

async fn statuses(dir: &Scratch, command: &str, code: i32) -> Vec<String> {
    lines(&report(dir, command, code).await["results"], &["status"])
}

#[tokio::test]
async fn a_changed_answer_is_drift_and_an_edited_probe_is_not() {
    let dir = Scratch::new();
    let ask = |objective| {
        configure(&dir, json!({ "p": { "capability": "read", "objective": objective, "ignore": ["\\d+ ms"] } }))
    };
    ask("first");
    dir.write("answer", "took 12 ms\nyes\n");
    assert_eq!(check(&report(&dir, "doctor", 0).await, "probe:p"), "warning not_run");
    assert_eq!(statuses(&dir, "probe", 0).await, ["no_baseline"]);
    assert!(!dir.join(BASELINES).exists());
    assert_eq!(report(&dir, "probe --accept", 0).await["results"][0]["accepted"], true);

    dir.write("answer", "took 345 ms\nyes\n");
    assert_eq!(statuses(&dir, "probe", 0).await, ["unchanged"]);
    assert_eq!(check(&report(&dir, "doctor", 0).await, "probe:p"), "ready unchanged");

    dir.write("answer", "took 6 ms\nno\n");
    let drift = &report(&dir, "probe", 1).await["results"][0];
    assert_eq!(json!([drift["status"], drift["agent"]]), json!(["drift", "r::read"]));
    assert!(drift["diff"].as_str().unwrap().ends_with(" took <ignored>\n-yes\n+no\n"), "{drift:#}");
    assert!(dir.hostler(["probe"]).run().await.exits(1).stdout.contains("-yes\n+no\n"));
    assert_eq!(check(&report(&dir, "doctor", 0).await, "probe:p"), "warning drift");

    ask("second");
    assert_eq!(statuses(&dir, "probe", 0).await, ["probe_changed"]);
    report(&dir, "probe --accept", 0).await;
    assert_eq!(statuses(&dir, "probe", 0).await, ["unchanged"]);
}

#[tokio::test]
async fn nothing_to_run_is_no_pass() {
    let dir = Scratch::new();
    configure(&dir, json!({}));
    let empty = report(&dir, "probe", 1).await;
    assert_eq!(json!([empty["ran"], empty["reason"]]), json!([false, "the config has no probes"]));

    configure(&dir, json!({ "p": { "capability": "write", "objective": "go" } }));
    let skipped = report(&dir, "probe --accept", 1).await;
    assert_eq!(
        (&skipped["ran"], lines(&skipped["skipped"], &["name", "status"])),
        (&json!(false), vec!["p skipped".into()])
    );
    assert!(!dir.join("wrote").exists() && !dir.join(BASELINES).exists());
    assert_eq!(dir.hostler(["runs", "--json"]).run().await.success().json()["runs"], json!([]));
}

#[tokio::test]
async fn a_probe_that_fails_or_is_invalid_does_not_pass_and_keeps_its_baseline() {
    let dir = Scratch::new();
    let good = json!({ "capability": "read", "objective": "go" });
    configure(&dir, json!({ "a": good, "b": good }));
    dir.write("answer", "yes");
    report(&dir, "probe --accept", 0).await;
    let accepted = dir.read(BASELINES);

    configure(&dir, json!({ "a": good, "b": { "capability": "absent", "objective": "go" } }));
    assert_eq!(statuses(&dir, "probe --accept", 1).await, ["unchanged", "failed"]);
    configure(&dir, json!({ "a": good, "b": { "capabilty": "read" } }));
    assert_eq!(lines(&report(&dir, "probe --accept", 1).await["findings"], &["id"]), ["probe_invalid"]);
    std::fs::remove_file(dir.join("answer")).unwrap();
    assert_eq!(statuses(&dir, "probe --accept", 1).await, ["failed"]);
    assert_eq!(dir.read(BASELINES), accepted);
}

#[tokio::test]
async fn a_damaged_baselines_file_is_reported_and_left_alone() {
    let dir = Scratch::new();
    configure(&dir, json!({ "p": { "capability": "read", "objective": "go" } }));
    dir.write(BASELINES, "<<<<<<< HEAD");
    assert!(dir.hostler(["probe", "--accept"]).run().await.exits(2).stderr.contains("line 1"));
    assert_eq!(dir.read(BASELINES), "<<<<<<< HEAD");
}
