//! Workers for programs that embed the library, in each of the three set-ups.

#[path = "../../plugins/embedder/own.rs"]
mod own;

use std::process::Command;

use hostler::{Host, HostBuilder, RunRequest};
use hostler_tests::{Scratch, Value, binary_path, eventually, in_time, json};

use super::fixtures::succeed;

/// A bundled provider, a file, and a provider that the program registers.
fn directory(hello: Value) -> Scratch {
    let dir = Scratch::with_config(json!([{ "type": "fake" }, hello, { "type": "own" }]));
    dir.plugin("hello");
    dir
}

fn builder(dir: &Scratch) -> HostBuilder {
    Host::builder().dir(dir.path()).env([("", ""); 0]).provider(own::own_provider())
}

/// Each runtime's isolation once it has completed a run, or its state if it is not up.
async fn isolations(host: &Host) -> Value {
    in_time("the first probes", host.ready()).await;
    let mut isolations = json!({});
    for runtime in json!(host.runtimes())["runtimes"].as_array().unwrap() {
        let id = runtime["id"].as_str().unwrap();
        isolations[id] = runtime[if runtime["state"] == "up" { "isolation" } else { "state" }].clone();
        if runtime["state"] == "up" {
            let agent = format!("{id}::agent.{}", if id == "hello" { id } else { "echo" });
            let run = host.submit(RunRequest::agent(agent).objective("you")).await.unwrap();
            assert_eq!(json!(in_time("a run", run.finished()).await.unwrap())["status"], "completed");
        }
    }
    isolations
}

#[test]
fn one_call_in_main_gives_every_provider_a_worker() {
    let dir = directory(json!({ "type": "hello" }));
    let printed = succeed(Command::new(env!("CARGO_BIN_EXE_embedder")).env_clear().current_dir(dir.path()));
    assert_eq!(printed, "fake process completed\nhello process completed\nown process completed\n");
}

#[tokio::test]
async fn a_named_executable_gives_workers_to_all_but_the_programs_own_providers() {
    let dir = directory(json!({ "type": "hello" }));
    let host = builder(&dir).worker_executable(binary_path()).start().await.unwrap();
    assert_eq!(isolations(&host).await, json!({ "fake": "process", "hello": "process", "own": "in-process" }));
}

#[tokio::test]
async fn with_neither_a_file_is_loaded_only_for_an_entry_that_asks_for_in_process() {
    let dir = directory(json!({ "type": "hello" }));
    let is_mapped = || {
        std::fs::read_to_string("/proc/self/maps")
            .unwrap()
            .contains(dir.path().to_str().map(|dir| format!("{dir}/.hostler/staged")).unwrap().as_str())
    };
    let host = builder(&dir).start().await.unwrap();
    assert_eq!(isolations(&host).await, json!({ "fake": "in-process", "hello": "skipped", "own": "in-process" }));
    assert!(!is_mapped());

    dir.config(json!([{ "type": "hello", "isolation": "in-process" }, { "id": "apart", "type": "hello" }]));
    host.reload().await;
    let expected = json!({ "hello": "in-process", "apart": "skipped" });
    eventually("the file to be loaded", async || {
        Some(isolations(&host).await).filter(|now| *now != expected).map_or(Ok(()), Err)
    })
    .await;
    assert!(is_mapped());
}

#[tokio::test]
async fn a_named_executable_that_is_missing_is_the_reason_why_a_runtime_is_down() {
    let dir = Scratch::with_config(json!([{ "type": "fake" }]));
    let host = builder(&dir).worker_executable(dir.join("nowhere")).start().await.unwrap();
    assert_eq!(isolations(&host).await, json!({ "fake": "down" }));
    assert!(json!(host.runtimes()).to_string().contains("no worker can be started from"));
}
