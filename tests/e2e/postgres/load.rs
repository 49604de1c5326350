//! Clients behind a load balancer that knows nothing: each request goes to a random host, and to
//! another if that one fails or stalls.

use std::{cell::Cell, time::Duration};

use futures_util::{StreamExt, future::join_all};
use hostler_tests::{Api, Method, Value, in_time, json};
use reqwest::RequestBuilder;
use sse_stream::SseByteStream;
use tokio::time::{sleep, timeout};

use super::{Cluster, assert_whole, request};

const CLIENTS: usize = 6;
const AGENTS: [&str; 5] =
    ["shell::edit", "shell::note", "remote::agent.research", "demo::agent.edit", "remote::agent.review"];

/// After this, a host is taken for stalled.
const STALL: Duration = Duration::from_secs(3);

pub(super) struct Load {
    hosts: Vec<Api>,
    dice: Cell<u64>,
    finished: Cell<usize>,
    is_over: Cell<bool>,
}

/// An acknowledged run, and what its client was shown.
pub(super) struct Seen {
    run: Value,
    events: Vec<Value>,
}

impl Load {
    pub(super) fn on(cluster: &Cluster) -> Self {
        let hosts = cluster.hosts.iter().map(|host| host.approver.clone()).collect();
        Self { hosts, dice: Cell::new(1), finished: Cell::new(0), is_over: Cell::new(false) }
    }

    /// Submits, approves and follows runs from some time before `fault` until some time after it.
    pub(super) async fn during(&self, fault: impl Future<Output = ()>) -> Vec<Seen> {
        let script = async {
            self.more_runs(20).await;
            fault.await;
            self.more_runs(20).await;
            self.is_over.set(true);
        };
        let client = async |client: usize| {
            let mut seen = Vec::new();
            while !self.is_over.get() {
                let (agent, objective) =
                    (AGENTS[(client + seen.len()) % AGENTS.len()], format!("{client}-{}", seen.len()));
                // Long enough for a lease to run out, on a busy machine.
                let one = timeout(Duration::from_secs(120), self.one_run(agent, &objective)).await;
                seen.push(one.unwrap_or_else(|_| panic!("run {objective} on {agent} is stuck")));
                self.finished.set(self.finished.get() + 1);
            }
            seen
        };
        tokio::join!(script, join_all((0..CLIENTS).map(client))).1.into_iter().flatten().collect()
    }

    async fn more_runs(&self, count: usize) {
        let enough = self.finished.get() + count;
        while self.finished.get() < enough {
            sleep(Duration::from_millis(20)).await;
        }
    }

    async fn one_run(&self, agent: &str, objective: &str) -> Seen {
        let body = request(agent, objective);
        let run = self
            .send(|host| host.request(Method::POST, "/v1/runs").header("idempotency-key", objective).json(&body))
            .await;
        let run_id = run["runId"].as_str().unwrap_or_else(|| panic!("{run}")).to_owned();
        let mut events: Vec<Value> = Vec::new();
        loop {
            let resume = self.any_host().request(Method::GET, &format!("/v1/runs/{run_id}/events"));
            if let Ok(Ok(reply)) = timeout(STALL, resume.header("last-event-id", events.len()).send()).await {
                let mut frames = SseByteStream::new(reply.bytes_stream());
                while let Ok(Some(Ok(frame))) = timeout(STALL, frames.next()).await {
                    let Some(data) = frame.data.filter(|_| frame.id.is_some()) else { continue };
                    let event: Value = serde_json::from_str(&data).unwrap();
                    events.push(event.clone());
                    match event["type"].as_str().unwrap() {
                        "approval_required" => self.approve(&event).await,
                        "run_completed" | "run_failed" | "run_cancelled" => return Seen { run, events },
                        _ => {}
                    }
                }
            }
            sleep(Duration::from_millis(50)).await;
        }
    }

    async fn approve(&self, event: &Value) {
        let path = format!("/v1/approvals/{}/decision", event["approvalId"].as_str().unwrap());
        let reply = self.send(|host| host.request(Method::POST, &path).json(&json!({ "approved": true }))).await;
        // An earlier try may have counted.
        assert!(reply["state"] == "approved" || reply["error"]["code"] == "already_decided", "{reply}");
    }

    async fn send(&self, request: impl Fn(&Api) -> RequestBuilder) -> Value {
        loop {
            if let Ok(reply) = request(self.any_host()).timeout(STALL).send().await
                && reply.status() != 503
                && let Ok(body) = reply.json().await
            {
                return body;
            }
            sleep(Duration::from_millis(50)).await;
        }
    }

    fn any_host(&self) -> &Api {
        self.dice.set(self.dice.get().wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
        &self.hosts[(self.dice.get() >> 33) as usize % self.hosts.len()]
    }
}

/// Holds the journal, as `host` tells it, against what clients saw and what runtimes did. Gives the
/// number of runs that were interrupted.
pub(super) async fn audit(cluster: &Cluster, host: &Api, seen: &[Seen]) -> usize {
    let mut interrupted = 0;
    for Seen { run, events } in seen {
        let run = host.run(run).await;
        let is_completed = run["status"] == "completed";
        assert!(is_completed || run["error"]["code"] == "interrupted", "{run:#}");
        interrupted += usize::from(!is_completed);
        assert_whole(events, if is_completed { "run_completed" } else { "run_failed" });
        assert_eq!(*events, in_time("its events", host.events(&run)).await);
        let times = cluster.times_run(run["objective"].as_str().unwrap());
        assert!(times == 1 || (times == 0 && (!is_completed || run["runtimeId"] == "demo")), "{times} times: {run:#}");
    }
    let counts =
        cluster.database.sql("SELECT count(*), count(finished_at) FROM hostler.runs WHERE idempotency_key IS NOT NULL");
    assert_eq!(counts, format!("{0}|{0}", seen.len()), "a run for each key, and each has ended");
    assert!(!cluster.database.server.log().contains("deadlock"));
    interrupted
}
