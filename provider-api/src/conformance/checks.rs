//! What the host relies on, one function each.

use std::{collections::HashSet, sync::Arc};

use futures_util::{
    FutureExt, StreamExt,
    future::{BoxFuture, try_join_all},
};
use parking_lot::Mutex;

use crate::{
    Decision, Error, Event, EventKind, EventStream, Health, PROTOCOL_VERSION, Result, RunRequest, RunStatus,
    RuntimeProvider,
};

type Outcome<T = ()> = Result<T, String>;
type CheckFn = for<'a> fn(&'a Subject<'a>) -> BoxFuture<'a, Outcome>;

pub(super) const CHECKS: &[(&str, CheckFn)] = &[
    ("it describes itself", |subject| describes(subject).boxed()),
    ("it lists its capabilities", |subject| discovers(subject).boxed()),
    ("a run completes, with one final event", |subject| completes(subject).boxed()),
    ("status agrees with the final event", |subject| status_agrees(subject).boxed()),
    ("a later subscriber gets the past events", |subject| replays(subject).boxed()),
    ("concurrent runs have ids of their own", |subject| concurrent(subject).boxed()),
    ("cancel ends a run", |subject| cancels(subject).boxed()),
    ("an unknown run is an error", |subject| unknown_run(subject).boxed()),
];

/// More than any request made for a check should give.
const MOST_EVENTS: usize = 100_000;
const CONCURRENT_RUNS: usize = 3;

macro_rules! ensure {
    ($holds:expr, $($otherwise:tt)*) => {
        if !$holds {
            return Err(format!($($otherwise)*));
        }
    };
}

async fn describes(subject: &Subject<'_>) -> Outcome {
    let description = subject.call("`describe`", subject.provider.describe()).await?;
    let (protocol, reason) = (&description.protocol_version, description.error.as_deref().unwrap_or("no reason given"));
    ensure!(protocol == PROTOCOL_VERSION, "it speaks protocol {protocol:?}, not {PROTOCOL_VERSION:?}");
    ensure!(description.health != Health::Unavailable, "its runtime is down ({reason}), and the suite needs it up");
    ensure!(!description.runtime.is_empty(), "its runtime has no name");
    Ok(())
}

async fn discovers(subject: &Subject<'_>) -> Outcome {
    let capabilities = subject.call("`discover_capabilities`", subject.provider.discover_capabilities()).await?;
    ensure!(!capabilities.is_empty(), "it serves none with this entry");
    let mut names = HashSet::new();
    for name in capabilities.iter().map(|capability| &capability.name) {
        ensure!(!name.trim().is_empty(), "one has no name");
        ensure!(names.insert(name), "it lists {name:?} twice");
    }
    Ok(())
}

async fn completes(subject: &Subject<'_>) -> Outcome {
    let run_id = subject.execute(0).await?;
    let seen = subject.follow(&run_id).await?;
    let reason = seen.last.fields.get("error").and_then(|error| error["message"].as_str()).unwrap_or_default();
    ensure!(seen.denied || seen.last.kind != EventKind::RunFailed, "the run failed: {reason}");
    ensure!(seen.denied || seen.last.kind != EventKind::RunCancelled, "the run cancelled itself");
    subject.call("`release`", subject.provider.release(&run_id)).await
}

async fn status_agrees(subject: &Subject<'_>) -> Outcome {
    let run_id = subject.execute(0).await?;
    let last = subject.follow(&run_id).await?.last;
    let state = subject.call("`status`", subject.provider.status(&run_id)).await?;
    let (kind, status) = (last.kind.as_str(), state.status);
    ensure!(status == status_after(&last), "after `{kind}` the status is {status:?}");
    let streamed = last.fields.get("result");
    ensure!(streamed.is_none() || streamed == state.result.as_ref(), "`status` and `{kind}` have different results");
    ensure!(status != RunStatus::Completed || state.result.is_some(), "the completed run has no result");
    ensure!(status != RunStatus::Failed || state.error.is_some(), "the failed run has no error");
    Ok(())
}

async fn replays(subject: &Subject<'_>) -> Outcome {
    let run_id = subject.execute(0).await?;
    let mut dropped = subject.call("`subscribe`", subject.provider.subscribe(&run_id)).await?;
    let first = subject.next(&mut dropped).await?;
    drop(dropped);
    let again = subject.follow(&run_id).await?;
    ensure!(first == Some(again.first), "a second subscriber did not begin with the first event");
    let after_the_end = subject.follow(&run_id).await?;
    ensure!(after_the_end.last == again.last, "a subscriber after the end got another final event");
    Ok(())
}

async fn concurrent(subject: &Subject<'_>) -> Outcome {
    let run_ids = try_join_all((0..CONCURRENT_RUNS).map(|number| subject.execute(number))).await?;
    ensure!(run_ids.iter().collect::<HashSet<_>>().len() == run_ids.len(), "they got the ids {run_ids:?}");
    try_join_all(run_ids.iter().map(|run_id| subject.follow(run_id))).await.map(drop)
}

async fn cancels(subject: &Subject<'_>) -> Outcome {
    let run_id = subject.execute(0).await?;
    let events = subject.call("`subscribe`", subject.provider.subscribe(&run_id)).await?;
    subject.call("`cancel`", subject.provider.cancel(&run_id)).await?;
    // A quick run may have ended first, and then stays as it ended.
    let last = subject.read(events, None).await?.last;
    let status = subject.call("`status`", subject.provider.status(&run_id)).await?.status;
    ensure!(status == status_after(&last), "after `{}` the status is {status:?}", last.kind.as_str());
    Ok(())
}

async fn unknown_run(subject: &Subject<'_>) -> Outcome {
    let (provider, run_id) = (&subject.provider, "conformance-no-such-run");
    let subscribe = async { provider.subscribe(run_id).await?.next().await.transpose().map(drop) };
    let calls = [
        ("`status`", provider.status(run_id).map(|outcome| outcome.map(drop)).boxed()),
        ("`subscribe`", subscribe.boxed()),
        ("`approve`", provider.approve(run_id, Decision::new("none", false))),
    ];
    for (method, call) in calls {
        *subject.waiting_for.lock() = method;
        match call.await {
            Ok(()) => return Err(format!("{method} succeeded for a run that was never started")),
            Err(crash @ Error::Crashed { .. }) => return Err(format!("{method} failed: {crash}")),
            Err(_) => {}
        }
    }
    Ok(())
}

fn status_after(last: &Event) -> RunStatus {
    match last.kind {
        EventKind::RunCompleted => RunStatus::Completed,
        EventKind::RunCancelled => RunStatus::Cancelled,
        _ => RunStatus::Failed,
    }
}

/// The instance under test.
pub(super) struct Subject<'a> {
    pub provider: Arc<dyn RuntimeProvider>,
    pub request: &'a RunRequest,
    /// For the message, should time run out.
    pub waiting_for: &'a Mutex<&'static str>,
}

/// What one subscriber saw of a run.
struct Seen {
    first: Event,
    last: Event,
    denied: bool,
}

impl Subject<'_> {
    pub(super) async fn shut_down(&self) -> Outcome {
        self.call("`shutdown`", self.provider.shutdown()).await
    }

    async fn call<T>(&self, what: &'static str, call: impl Future<Output = Result<T>>) -> Outcome<T> {
        *self.waiting_for.lock() = what;
        call.await.map_err(|error| format!("{what} failed: {error}"))
    }

    async fn next(&self, events: &mut EventStream) -> Outcome<Option<Event>> {
        self.call("the run's event stream", events.next().map(Option::transpose)).await
    }

    async fn execute(&self, number: usize) -> Outcome<String> {
        let mut request = RunRequest { run_id: format!("conformance-{number}"), ..self.request.clone() };
        if request.capability.is_empty() {
            let served = self.call("`discover_capabilities`", self.provider.discover_capabilities()).await?;
            let harmless = served.into_iter().find(|capability| !capability.is_mutating());
            let capability = harmless.ok_or("all its capabilities are mutating: name one that may really be run")?;
            if !capability.has_operation(&request.operation) {
                request.operation = capability.operations.into_iter().next().unwrap_or_else(|| "run".to_owned());
            }
            request.capability = capability.name;
        }
        let state = self.call("`execute`", self.provider.execute(request)).await?;
        ensure!(!state.run_id.is_empty(), "`execute` gave the run no id");
        Ok(state.run_id)
    }

    async fn follow(&self, run_id: &str) -> Outcome<Seen> {
        let waits = !self.call("`status`", self.provider.status(run_id)).await?.status.is_final();
        let events = self.call("`subscribe`", self.provider.subscribe(run_id)).await?;
        self.read(events, waits.then_some(run_id)).await
    }

    /// Reads to the end, and denies what the run `answering` asks for.
    async fn read(&self, mut events: EventStream, answering: Option<&str>) -> Outcome<Seen> {
        let (mut first, mut denied) = (None, false);
        for _ in 0..MOST_EVENTS {
            let event = self.next(&mut events).await?.ok_or("the events ended without a final one")?;
            let kind = event.kind.as_str();
            ensure!(!matches!(kind, "run_created" | "approval_decided"), "it emitted `{kind}`, which is the host's");
            let first = first.get_or_insert_with(|| event.clone());
            if event.kind.is_final() {
                let more = self.call("the end of the stream", events.next().map(Ok)).await?;
                ensure!(more.is_none(), "the stream went on after `{kind}`");
                return Ok(Seen { first: first.clone(), last: event, denied });
            }
            if let (EventKind::ApprovalRequired, Some(run_id)) = (&event.kind, answering) {
                let approval_id = event.text("approvalId").ok_or("`approval_required` has no `approvalId`")?;
                let denial =
                    self.call("`approve`", self.provider.approve(run_id, Decision::new(approval_id, false))).await;
                // The first denial may have ended the run, and with it any other request.
                if !std::mem::replace(&mut denied, true) {
                    denial?;
                }
            }
        }
        Err(format!("the run floods: it has not ended after {MOST_EVENTS} events"))
    }
}
