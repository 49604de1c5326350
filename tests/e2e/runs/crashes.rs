//! `kill -9` of the host.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Mutex,
};

use futures_util::future::join_all;
use hostler_tests::{Api, Method, Reply, Server, Value, column, eventually, json};
use tokio::sync::Semaphore;

use super::{HOLD, MARK, model::Dice, mutating, request, script, shell, with};

#[tokio::test]
async fn after_a_restart_queued_runs_go_on_in_order_approvals_wait_and_a_run_under_way_is_interrupted() {
    let entry = shell([script("hold", HOLD), script("mark", MARK), mutating("edit", MARK)]);
    let mut server = Server::start(json!([with(entry, json!({ "limits": { "maxConcurrency": 1 } }))])).await;
    let held = server.client.submit(request("hold", "held")).await;
    let gated = server.client.submit(request("edit", "gated")).await;
    let mut last = Value::Null;
    for mark in "abcdefgh".chars() {
        last = server.client.submit(request("mark", &mark.to_string())).await;
    }
    eventually("the first run to start", async || server.dir.read("marks") == "held\n").await;

    server.restart().await;
    assert_eq!(server.client.finished(&held).await["error"]["code"], "interrupted");
    server.client.finished(&last).await;
    assert_eq!(server.client.run(&gated).await, gated);
    server.approver.approve(&gated["pendingApprovals"][0]).await;
    server.client.finished(&gated).await;
    assert_eq!(server.dir.read("marks").replace('\n', " "), "held a b c d e f g h gated ");
}

#[tokio::test]
async fn runs_outlast_a_restart_with_a_broken_config() {
    let config = json!([with(
        shell([script("hold", HOLD), mutating("edit", MARK)]),
        json!({ "limits": { "maxConcurrency": 1 } })
    )]);
    let mut server = Server::start(config.clone()).await;
    server.client.submit(request("hold", "held")).await;
    let runs = [server.client.submit(request("edit", "a")).await, server.client.submit(request("edit", "b")).await];
    server.approver.approve(&runs[0]["pendingApprovals"][0]).await;
    server.kill().await;
    server.dir.write("agent-runtimes.json", "[{");

    server.restart().await;
    server.approver.approve(&runs[1]["pendingApprovals"][0]).await;
    assert_eq!(server.client.list("runs?status=queued").await.len(), 2);
    server.dir.config(config);
    for run in &runs {
        assert_eq!(server.client.finished(run).await["status"], "completed");
    }
}

#[tokio::test]
async fn a_command_that_could_not_run_the_work_leaves_its_approval_pending() {
    let entry = with(shell([mutating("edit", MARK)]), json!({ "env": { "PLACE": "${PLACE}" } }));
    let dir = hostler_tests::Scratch::with_config(json!([entry]));
    let run = dir.hostler(["run", "--json", "edit"]).env("PLACE", "yard").run().await.exits(3).json();
    let approve = dir.hostler(["approve", run["pendingApprovals"][0]["approvalId"].as_str().unwrap()]);
    assert!(approve.run().await.exits(4).stderr.contains("still pending"));
    approve.env("PLACE", "yard").run().await.success();
    assert_eq!(dir.read("marks"), "edit\n");
}

/// What the server has acknowledged or shown.
#[derive(Default)]
struct Witness {
    /// Marks by run id.
    runs: BTreeMap<String, String>,
    /// Yes or no, by approval id.
    decisions: BTreeMap<String, bool>,
    /// By run id.
    events: BTreeMap<String, Vec<Value>>,
}

/// Submits, decides and follows runs until the server dies. Each step adds a permit to `steps`.
async fn work(api: &Api, name: String, witness: &Mutex<Witness>, steps: &Semaphore) -> Option<()> {
    let post = async |path: &str, body: Value| {
        let reply = Reply::try_to(api.request(Method::POST, path).json(&body)).await.ok()?;
        steps.add_permits(1);
        Some(reply.ok())
    };
    for turn in 0.. {
        let mark = format!("{name}-{turn}");
        let run = post("/v1/runs", request("edit", &mark)).await?;
        let run_id = run["runId"].as_str()?.to_owned();
        witness.lock().unwrap().runs.insert(run_id.clone(), mark);

        let path = format!("/v1/runs/{run_id}/events");
        let mut stream = api.request(Method::GET, &path).send().await.ok()?;
        let (approval_id, approved) = (run["pendingApprovals"][0]["approvalId"].as_str().unwrap(), turn % 4 != 1);
        post(&format!("/v1/approvals/{approval_id}/decision"), json!({ "approved": approved })).await?;
        witness.lock().unwrap().decisions.insert(approval_id.to_owned(), approved);

        let mut text = String::new();
        while let Some(chunk) = stream.chunk().await.ok()? {
            text += &String::from_utf8_lossy(&chunk);
            let seen = text.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data:")?).ok());
            witness.lock().unwrap().events.insert(run_id.clone(), seen.collect());
            steps.add_permits(1);
        }
    }
    None
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_hundred_kills_under_load_lose_nothing_acknowledged_and_run_nothing_twice_or_unapproved() {
    let entry = shell([mutating("edit", &format!("echo before; {MARK}; echo after"))]);
    let mut server = Server::start(json!([with(entry, json!({ "limits": { "maxConcurrency": 3 } }))])).await;
    let (witness, mut dice) = (Mutex::default(), Dice(9));
    for round in 0..100 {
        let (api, steps) = (server.approver.clone(), Semaphore::new(0));
        let load = join_all((0..6).map(|client| work(&api, format!("{round}-{client}"), &witness, &steps)));
        let kill = async {
            hostler_tests::in_time("load", steps.acquire_many(dice.below(60) as u32)).await.unwrap().forget();
            server.kill().await;
        };
        tokio::join!(load, kill);
        server.restart().await;
    }

    let (api, witness) = (&server.approver, witness.into_inner().unwrap());
    eventually("the queue to empty", async || {
        api.list("runs?status=queued").await.is_empty() && api.list("runs?status=running").await.is_empty()
    })
    .await;
    let (mut trail, mut from) = (Vec::new(), Some(String::new()));
    while let Some(cursor) = from {
        let page = api.get(&format!("/v1/approvals?all=true{cursor}")).await.ok();
        trail.extend(page["approvals"].as_array().unwrap().clone());
        from = page["nextCursor"].as_str().map(|cursor| format!("&cursor={cursor}"));
    }
    let recorded: BTreeMap<_, _> = column(&trail, "approvalId").into_iter().zip(&trail).collect();
    for (approval_id, approved) in &witness.decisions {
        assert_eq!(recorded[approval_id.as_str()]["decision"]["approved"], *approved);
    }

    let marks = server.dir.read("marks");
    let distinct: BTreeSet<&str> = marks.lines().collect();
    assert_eq!(distinct.len(), marks.lines().count(), "a mark appears twice");
    let approved = trail.iter().filter(|approval| approval["state"] == "approved");
    let approved: BTreeSet<&str> = approved.map(|approval| approval["objective"].as_str().unwrap()).collect();
    assert!(distinct.is_subset(&approved), "a mark lacks an approval");

    let mut outcomes = BTreeSet::new();
    for (run_id, mark) in &witness.runs {
        let run = api.run(run_id).await;
        assert_eq!(run["objective"], *mark);
        assert!(run["status"] != "completed" || distinct.contains(mark.as_str()), "{run}");
        if let Some(seen) = witness.events.get(run_id) {
            assert_eq!(&api.events(run_id).await[..seen.len()], seen);
        }
        outcomes.insert(run["error"]["code"].as_str().or(run["status"].as_str()).unwrap().to_owned());
    }
    assert_eq!(Vec::from_iter(outcomes), ["cancelled", "completed", "interrupted", "waiting_approval"]);
}
