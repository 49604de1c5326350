#![allow(clippy::unwrap_used, reason = "these helpers are test code")]

use std::{sync::Arc, time::Duration};

use faulty_gateway::{Fault, Gateway, Generation};
use futures_util::StreamExt;
use hostler_provider_api::{Attachment, Decision, Entry, Event, EventStream, Result, RunRequest, RuntimeProvider};
use serde_json::Value;

pub type Provider = Arc<dyn RuntimeProvider>;

pub const BOTH: [Generation; 2] = [Generation::Early, Generation::Current];
pub const WHOLE_RUN: [&str; 5] = ["run_started", "tool_started", "tool_finished", "message", "run_completed"];

pub fn entry(gateway: &Gateway) -> Entry {
    let mut entry = Entry::new("deep").with("endpoint", gateway.endpoint());
    entry.timeout_ms = 60_000;
    entry
}

/// For a test that waits for a call to give up.
pub fn impatient(gateway: &Gateway) -> Entry {
    let mut entry = entry(gateway);
    entry.timeout_ms = 5_000;
    entry
}

pub fn create(entry: Entry) -> Provider {
    hostler_deepagents::definition().create(entry).unwrap()
}

pub fn pair(generation: Generation, faults: &[Fault]) -> (Gateway, Provider) {
    let gateway = Gateway::start(generation);
    gateway.misbehave(faults.iter().copied());
    let provider = create(entry(&gateway));
    (gateway, provider)
}

pub fn review(objective: &str) -> RunRequest {
    RunRequest::new("agent.review", objective)
}

pub fn research(objective: &str) -> RunRequest {
    RunRequest::new("agent.research", objective)
}

/// A run as the host sees it.
pub struct Watched {
    pub provider: Provider,
    pub id: String,
    pub seen: Vec<Event>,
    pub checkpoint: Value,
    events: EventStream,
}

impl Watched {
    pub async fn start(provider: &Provider, request: RunRequest) -> Self {
        let state = provider.execute(request).await.unwrap();
        let events = provider.subscribe(&state.run_id).await.unwrap();
        let checkpoint = state.checkpoint.unwrap();
        Self { provider: provider.clone(), id: state.run_id, seen: Vec::new(), checkpoint, events }
    }

    /// Shuts the instance down, and takes the run up in a new one.
    pub async fn move_to(&mut self, provider: Provider, pending_approvals: &[&str]) -> Result<()> {
        self.provider.shutdown().await.unwrap();
        let mut attachment = Attachment::new(self.checkpoint.clone());
        attachment.pending_approvals = pending_approvals.iter().map(|&id| id.to_owned()).collect();
        self.id = provider.attach(attachment).await?.run_id;
        self.events = provider.subscribe(&self.id).await.unwrap();
        self.provider = provider;
        Ok(())
    }

    pub async fn until(&mut self, kind: &str) -> Event {
        loop {
            let event = self.next().await;
            if event.kind.as_str() == kind {
                return event;
            }
            assert!(!event.kind.is_final(), "the run ended before {kind}: {:#?}", self.seen);
        }
    }

    pub async fn decide(&self, question: &Event, approved: bool) -> Result<()> {
        self.provider.approve(&self.id, Decision::new(question.text("approvalId").unwrap(), approved)).await
    }

    /// Waits for the run to fail, and gives its code and message.
    pub async fn failure(&mut self) -> String {
        let error = &self.until("run_failed").await.fields["error"];
        format!("{}: {}", error["code"].as_str().unwrap(), error["message"].as_str().unwrap())
    }

    pub fn kinds(&self) -> Vec<&str> {
        self.seen.iter().map(|event| event.kind.as_str()).collect()
    }

    async fn next(&mut self) -> Event {
        let next = tokio::time::timeout(Duration::from_secs(60), self.events.next()).await;
        let mut event = next.unwrap_or_else(|_| panic!("nothing came after {:#?}", self.seen)).unwrap().unwrap();
        if let Some(checkpoint) = event.checkpoint.take() {
            self.checkpoint = checkpoint;
        }
        self.seen.push(event.clone());
        event
    }
}

#[track_caller]
pub fn assert_says(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{text:?} does not say {part:?}");
}
