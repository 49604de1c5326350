use std::path::Path;

use hostler::{
    Host, Storage,
    readiness::{SmokeOptions, SmokeVerdict},
};
use hostler_tests::{Scratch, Server, Signal, Value, eventually, json};

use super::{check, lines, report, valid};

const SECRET: &str = "a-secret-that-is-echoed";

/// A real program with a read-only capability, and a mutating one that leaves `wrote` in the config's directory.
fn repository_runtime() -> Scratch {
    let dir = Scratch::new();
    dir.dotenv(&format!("API_TOKEN={SECRET}"));
    dir.config(json!([{ "id": "repo", "type": "command", "inheritEnv": ["API_TOKEN"], "capabilities": [
        { "name": "read", "command": ["sh", "-c", "pwd; cat; echo $API_TOKEN"], "smoke": "own objective" },
        { "name": "write", "command": ["touch", dir.join("wrote")], "planCommand": ["true"], "mutationClass": "write" },
    ] }]));
    dir
}

fn runs(record: &Value) -> Vec<String> {
    lines(&record["runs"], &["capability", "operation", "status"])
}

fn blocked(record: &Value) -> Vec<String> {
    lines(&record["blocked"], &["capability", "operation", "reasonCode"])
}

fn outcome(record: &Value) -> [&str; 2] {
    ["verdict", "scope"].map(|field| record[field].as_str().unwrap())
}

#[tokio::test]
async fn a_read_only_smoke_lists_what_mutates_as_blocked_and_claims_no_more() {
    let dir = repository_runtime();
    let record = report(&dir, "smoke repo --out record", 0).await;
    assert_eq!(outcome(&record), ["pass", "read_only_smoke"]);
    assert_eq!(runs(&record), ["read run completed", "write plan completed"]);
    assert_eq!(blocked(&record), ["write run mutating"]);
    assert!(record["nextAction"].as_str().unwrap().contains("--full") && !dir.join("wrote").exists());
    let facts =
        json!([record["fixture"], record["tempDirWritable"], record["runtime"]["isolation"], record["commandLine"][2]]);
    assert_eq!(facts, json!([false, true, "process", "repo"]));

    assert_eq!(serde_json::from_str::<Value>(&dir.read("record/smoke.json")).unwrap(), record);
    assert!(dir.read("record/smoke.md").contains("| write | run | it is mutating"));
    let (transcript, scratch) =
        (dir.read(record["transcript"]["path"].as_str().unwrap()), record["scratchDir"].as_str().unwrap());
    assert!([scratch, "own objective", "[redacted]"].iter().all(|text| transcript.contains(text)), "{transcript}");
    assert!(!transcript.contains(SECRET) && !Path::new(scratch).exists());

    let doctor = report(&dir, "doctor", 0).await;
    assert_eq!(check(&doctor, "capability:repo::read"), "ready seen_working");
    assert_eq!(check(&doctor, "capability:repo::write"), "warning not_seen", "only its plan ran");
}

#[tokio::test]
async fn the_objective_and_the_directory_can_be_chosen() {
    let dir = repository_runtime();
    let record = report(&dir, "smoke repo --objective given --in-place --out record", 0).await;
    assert_eq!(lines(&record["runs"], &["objective"]), ["given", "given"]);
    assert!(dir.read("record/transcript.jsonl").contains(&format!("{}\\n", dir.path().display())));
}

#[tokio::test]
async fn a_full_smoke_with_nobody_to_ask_is_blocked_and_leaves_nothing_pending() {
    let dir = repository_runtime();
    let record = report(&dir, "smoke repo --full", 3).await;
    assert_eq!(outcome(&record), ["blocked", "read_only_smoke"]);
    assert_eq!(blocked(&record), ["write run approval_unanswered"]);
    assert_eq!(lines(&record["approvals"], &["state"]), ["withdrawn"]);
    assert!(!dir.join("wrote").exists());
    assert_eq!(check(&report(&dir, "doctor", 0).await, "smoke:repo"), "warning cut_short");
}

#[tokio::test]
async fn a_full_smoke_is_full_validation_only_when_approved() {
    let cases =
        [(false, 1, ["blocked", "read_only_smoke"], "denied"), (true, 0, ["pass", "full_validation"], "approved")];
    let dir = repository_runtime();
    let server = Server::start_in(&dir).await;
    for (approved, code, expected, state) in cases {
        let mut smoke = dir.hostler(["smoke", "repo", "--full", "--wait", "60s", "--json"]).spawn();
        let approval = server.approver.listed("approvals", |_| true).await;
        assert!(!dir.join("wrote").exists());
        server.approver.decide(&approval, json!({ "approved": approved })).await.ok();

        let record = valid("smoke", smoke.wait().await.exits(code).json());
        assert_eq!((outcome(&record), dir.join("wrote").exists()), (expected, approved));
        assert_eq!(lines(&record["approvals"], &["state"]), [state]);
        assert_eq!(record["nextAction"].is_null(), approved);
    }
}

#[tokio::test]
async fn with_no_transcript_there_is_no_full_validation() {
    let dir = Scratch::with_config(json!([{ "id": "r", "type": "command", "command": "cat" }]));
    assert_eq!(outcome(&report(&dir, "smoke r --full", 0).await), ["pass", "full_validation"]);
    dir.write("record/transcript.jsonl/in-the-way", "");
    let record = report(&dir, "smoke r --full --out record", 1).await;
    assert_eq!((outcome(&record), &record["transcript"]["path"]), (["blocked", "read_only_smoke"], &Value::Null));
}

#[tokio::test]
async fn a_failed_smoke_blocks_doctor_until_one_passes() {
    let dir = Scratch::with_config(json!([{ "id": "r", "type": "command", "command": "./agent" }]));
    let record = report(&dir, "smoke r", 1).await;
    assert!(record["verdict"] == "blocked" && record["blockers"][0].as_str().unwrap().contains("not up"), "{record:#}");

    dir.script("agent", "echo no luck >&2; exit 7");
    let record = report(&dir, "smoke r", 1).await;
    assert!(record["verdict"] == "fail" && record["blockers"][0].as_str().unwrap().contains("no luck"), "{record:#}");
    assert_eq!(check(&report(&dir, "doctor", 1).await, "smoke:r"), "blocked failed");

    dir.script("agent", "cat");
    report(&dir, "smoke r", 0).await;
    assert_eq!(check(&report(&dir, "doctor", 0).await, "smoke:r"), "ready completed");
}

#[tokio::test]
async fn an_interrupted_smoke_still_leaves_its_record() {
    let dir = Scratch::with_config(
        json!([{ "id": "r", "type": "command", "command": "./agent", "capabilities": ["a", "b"] }]),
    );
    dir.script("agent", "touch started; exec sleep 600");
    let mut smoke = dir.hostler(["smoke", "r", "--in-place", "--json"]).spawn();
    eventually("the run to start", async || dir.join("started").exists()).await;
    smoke.signal(Signal::INT);
    assert_eq!(blocked(&smoke.wait().await.exits(1).json()), ["a run cut_short", "b run cut_short"]);
}

#[tokio::test]
async fn a_runtime_that_asks_by_itself_gets_no_yes_from_a_read_only_smoke() {
    let dir = Scratch::with_config(json!([{ "type": "fake", "requireApproval": true }]));
    assert_eq!(blocked(&report(&dir, "smoke fake", 3).await), ["agent.echo run approval_unanswered"]);
}

#[tokio::test]
async fn a_runtime_that_is_not_there_is_wrong_usage() {
    let output = Scratch::new().hostler(["smoke", "absent"]).run().await.exits(2);
    assert!(output.stderr.contains(r#"there is no runtime "absent""#));
}

#[tokio::test]
async fn the_record_of_a_fake_says_that_it_is_no_evidence() {
    let dir = Scratch::new();
    let builder = Host::builder().env([("", ""); 0]).config(json!([{ "type": "fake" }])).storage(Storage::Memory);
    let host = builder.start().await.unwrap();
    let mut options = SmokeOptions::default();
    (options.full, options.out) = (true, Some(dir.join("record")));
    let record = tokio::spawn(async move { host.smoke("fake", &options).await }).await.unwrap().unwrap();
    assert!(record.verdict == SmokeVerdict::Pass && record.fixture && record.blockers[0].contains("no evidence"));
    assert!(dir.read("record/smoke.md").contains("no evidence"));
}
