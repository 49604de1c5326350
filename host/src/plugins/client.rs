//! A [`RuntimeProvider`] on top of the ABI, whether the instance is in this process or in a worker.

use async_trait::async_trait;
use futures_util::stream;
use hostler_abi::EndpointBox;
use hostler_provider_api::{
    Attachment, Capability, Decision, Description, Error, EventStream, Result, RunRequest, RunState, RuntimeProvider,
    plugin::wire::{self, Approve, Empty, OfRun},
};
use serde::{
    Serialize,
    de::{DeserializeOwned, IgnoredAny},
};

use super::answers::Answers;

pub(super) struct Client(pub(super) EndpointBox);

impl Client {
    fn begin(&self, method: &str, params: &impl Serialize) -> Result<Answers> {
        let params = wire::encode(params)?;
        Ok(Answers::to(|sink| self.0.call(method.into(), params.as_slice().into(), sink)))
    }

    pub(super) async fn ask<T: DeserializeOwned>(&self, method: &str, params: &(impl Serialize + Sync)) -> Result<T> {
        self.begin(method, params)?.reply().await
    }

    /// For a method whose reply says nothing yet.
    pub(super) async fn tell(&self, method: &str, params: &(impl Serialize + Sync)) -> Result<()> {
        self.ask::<IgnoredAny>(method, params).await.map(drop)
    }
}

#[async_trait]
impl RuntimeProvider for Client {
    async fn describe(&self) -> Result<Description> {
        self.ask(wire::DESCRIBE, &Empty {}).await
    }

    async fn discover_capabilities(&self) -> Result<Vec<Capability>> {
        self.ask(wire::DISCOVER_CAPABILITIES, &Empty {}).await
    }

    async fn execute(&self, request: RunRequest) -> Result<RunState> {
        self.ask(wire::EXECUTE, &request).await
    }

    async fn status(&self, run_id: &str) -> Result<RunState> {
        self.ask(wire::STATUS, &OfRun { run_id }).await
    }

    async fn cancel(&self, run_id: &str) -> Result<()> {
        self.tell(wire::CANCEL, &OfRun { run_id }).await
    }

    async fn subscribe(&self, run_id: &str) -> Result<EventStream> {
        let mut answers = self.begin(wire::SUBSCRIBE, &OfRun { run_id })?;
        answers.reply::<IgnoredAny>().await?;
        Ok(Box::pin(stream::unfold(Some(answers), |answers| async {
            let mut answers = answers?;
            let event = answers.next().await?;
            let rest = event.is_ok().then_some(answers);
            Some((event, rest))
        })))
    }

    async fn approve(&self, run_id: &str, decision: Decision) -> Result<()> {
        self.tell(wire::APPROVE, &Approve { run_id: run_id.to_owned(), decision }).await
    }

    async fn attach(&self, attachment: Attachment) -> Result<RunState> {
        self.ask(wire::ATTACH, &attachment).await
    }

    async fn release(&self, run_id: &str) -> Result<()> {
        optional(self.tell(wire::RELEASE, &OfRun { run_id }).await)
    }

    async fn target(&self, request: &RunRequest) -> Result<Option<String>> {
        optional(self.ask(wire::TARGET, request).await)
    }

    async fn shutdown(&self) -> Result<()> {
        optional(self.tell(wire::SHUTDOWN, &Empty {}).await)
    }
}

/// A plugin that lacks a method behaves as the trait's default does.
fn optional<T: Default>(outcome: Result<T>) -> Result<T> {
    match outcome {
        Err(Error::Unsupported { .. }) => Ok(T::default()),
        outcome => outcome,
    }
}
