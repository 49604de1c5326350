//! What a later host may say to a plugin that is built today.

use std::sync::mpsc;

use abi_stable::std_types::RStr;
use hostler_abi::{Answer, CallBox, Endpoint, Flow, Sink};
use serde_json::{Value, json};

use super::*;
use crate::{
    Capability, Decision, Description, EventStream, Result, RunRequest, RunState, RunStatus, RuntimeProvider,
    async_trait,
};

struct Minimal;

#[async_trait]
impl RuntimeProvider for Minimal {
    async fn describe(&self) -> Result<Description> {
        Ok(Description::available(std::thread::current().name().unwrap(), "1"))
    }
    async fn discover_capabilities(&self) -> Result<Vec<Capability>> {
        panic!("no list")
    }
    async fn execute(&self, request: RunRequest) -> Result<RunState> {
        Ok(RunState::new(request.objective, RunStatus::Running))
    }
    async fn status(&self, _: &str) -> Result<RunState> {
        Err(Error::lost("gone"))
    }
    async fn cancel(&self, _: &str) -> Result<()> {
        std::future::pending().await
    }
    async fn subscribe(&self, _: &str) -> Result<EventStream> {
        Err(Error::lost("gone"))
    }
    async fn approve(&self, _: &str, _: Decision) -> Result<()> {
        Ok(())
    }
}

/// A host that has no methods.
struct Mute;

impl Endpoint for Mute {
    fn call(&self, method: RStr<'_>, _: RSlice<'_, u8>, sink: SinkBox) -> CallBox {
        wire::finish(sink, Err::<(), _>(Error::unsupported(method.as_str())))
    }
}

struct Collect(mpsc::Sender<(Answer, Value)>);

impl Sink for Collect {
    fn send(&self, answer: Answer, json: RSlice<'_, u8>) -> Flow {
        self.0.send((answer, serde_json::from_slice(&json).unwrap())).unwrap();
        Flow::Continue
    }
}

fn sink() -> (SinkBox, mpsc::Receiver<(Answer, Value)>) {
    let (sender, answers) = mpsc::channel();
    (SinkBox::from_value(Collect(sender), TD_Opaque), answers)
}

fn instance() -> EndpointBox {
    let definition = Definition::new("minimal", "1", |_| Ok(Minimal));
    let plugin = load_linked(definition, EndpointBox::from_value(Mute, TD_Opaque)).unwrap();
    let (sink, answers) = sink();
    let instance = plugin.create(br#"{"id": "x", "novelty": true}"#[..].into(), sink);
    assert_eq!(answers.recv().unwrap(), (Answer::Reply, Value::Null));
    instance
}

#[test]
fn every_call_gets_one_clean_answer() {
    let instance = instance();
    for (method, params, answer, pointer, expected) in [
        ("from_the_future", "{}", Answer::Error, "", json!({ "code": "unsupported", "method": "from_the_future" })),
        ("execute", r#"{"objective": "a", "novelty": 1}"#, Answer::Reply, "/runId", json!("a")),
        ("execute", "{", Answer::Error, "/code", json!("refused")),
        ("discover_capabilities", "{}", Answer::Error, "/reason", json!("the provider panicked: no list")),
        ("describe", "{}", Answer::Reply, "/runtime", json!("provider")),
        ("status", r#"{"runId": "a", "novelty": 1}"#, Answer::Error, "/code", json!("lost")),
        ("shutdown", "{}", Answer::Reply, "", Value::Null),
        ("describe", "{}", Answer::Error, "/code", json!("refused")),
    ] {
        let (sink, answers) = sink();
        let _call = instance.call(method.into(), params.as_bytes().into(), sink);
        let answers: Vec<_> = answers.iter().map(|(answer, json)| (answer, json.pointer(pointer).cloned())).collect();
        assert_eq!(answers, [(answer, Some(expected))], "{method} {params}");
    }
}

#[test]
fn a_subscription_that_fails_does_not_take_back_the_start_of_its_run() {
    let (instance, (sink, answers)) = (instance(), sink());
    let _call = instance.call(wire::EXECUTE_AND_SUBSCRIBE.into(), br#"{"objective": "a"}"#[..].into(), sink);
    let started = (Answer::Reply, json!({ "runId": "a", "status": "running" }));
    assert_eq!(Vec::from_iter(answers), [started, (Answer::Error, json!({ "code": "lost", "reason": "gone" }))]);
}

#[test]
fn dropping_a_call_cancels_it() {
    let (instance, (sink, answers)) = (instance(), sink());
    drop(instance.call("cancel".into(), br#"{"runId": "a"}"#[..].into(), sink));
    assert_eq!(answers.iter().count(), 0);
}

#[test]
fn an_unknown_error_code_promises_nothing() {
    assert_eq!(wire::error(br#"{"code": "new", "reason": "why"}"#), Error::failed("why"));
    assert_eq!(wire::error(br#"{"code": "new"}"#), Error::failed(r#"{"code":"new"}"#));
    assert_eq!(wire::error(br#"{"code": "refused", "reason": "no", "novelty": 1}"#), Error::refused("no"));
    assert!(matches!(wire::error(b"{"), Error::Crashed { .. }));
}
