use futures_util::{StreamExt, stream};

use super::*;
use crate::{
    ApprovalRequest, Capability, Decision, Description, Event, EventStream, Outcome, RunState, RunStatus, RunTable,
    async_trait,
};

/// Keeps the contract but for the flaw that it is named after.
struct Flawed(&'static str, RunTable);

#[async_trait]
impl RuntimeProvider for Flawed {
    async fn describe(&self) -> Result<Description> {
        Ok(if self.0 == "down" { Description::unavailable("x", "no power") } else { Description::available("x", "1") })
    }

    async fn discover_capabilities(&self) -> Result<Vec<Capability>> {
        let capability = Capability::new("a");
        Ok(match self.0 {
            "twice" => vec![capability; 2],
            "mutating" => vec![capability.with_mutation_class("write")],
            _ => vec![capability],
        })
    }

    async fn execute(&self, _: RunRequest) -> Result<RunState> {
        let flaw = self.0;
        assert!(flaw != "panics", "oh dear");
        let mut state = self.1.spawn(|run| async move {
            match flaw {
                "asks" => assert!(!run.ask(ApprovalRequest::new("write", "may I?")).await.approved),
                "forges" => run.emit(Event::new("approval_decided")).await,
                "endless" => std::future::pending().await,
                _ => tokio::time::sleep(Duration::from_secs(1)).await,
            }
            Ok(Outcome::content("done"))
        });
        if flaw == "one id" {
            state.run_id = "run-1".to_owned();
        }
        Ok(state)
    }

    async fn status(&self, run_id: &str) -> Result<RunState> {
        match self.0 {
            "stale status" => Ok(RunState::new(run_id, RunStatus::Running)),
            "knows all" => self.1.status("run-1").or(Ok(RunState::new(run_id, RunStatus::Running))),
            _ => self.1.status(run_id),
        }
    }

    async fn cancel(&self, run_id: &str) -> Result<()> {
        if self.0 == "no cancel" { Err(Error::unsupported("cancel")) } else { self.1.cancel(run_id).await }
    }

    async fn subscribe(&self, run_id: &str) -> Result<EventStream> {
        let (ended, events) = (self.1.status(run_id)?.status.is_final(), self.1.subscribe(run_id)?);
        Ok(match self.0 {
            "no replay" if ended => stream::empty().boxed(),
            "goes on" => events.chain(stream::iter([Ok(Event::message("more"))])).boxed(),
            _ => events,
        })
    }

    async fn approve(&self, run_id: &str, decision: Decision) -> Result<()> {
        self.1.approve(run_id, decision)
    }
}

async fn report(flaw: &'static str) -> Report {
    Suite::new(Entry::new("x")).run(&Definition::new("x", "1", move |_| Ok(Flawed(flaw, RunTable::new())))).await
}

#[tokio::test(start_paused = true)]
async fn a_sound_provider_passes() {
    report("none").await.assert_passed();
    report("asks").await.assert_passed();
}

#[tokio::test(start_paused = true)]
async fn each_flaw_fails_the_check_that_names_it() {
    for (flaw, line) in [
        ("down", "it describes itself: its runtime is down (no power)"),
        ("twice", "it lists its capabilities: it lists \"a\" twice"),
        ("mutating", "final event: all its capabilities are mutating"),
        ("panics", "final event: the provider panicked: oh dear"),
        ("forges", "final event: it emitted `approval_decided`"),
        ("endless", "final event: still waiting for the run's event stream after 30s"),
        ("goes on", "final event: the stream went on after `run_completed`"),
        ("stale status", "status agrees with the final event: after `run_completed` the status is Running"),
        ("no replay", "gets the past events: the events ended without a final one"),
        ("one id", "ids of their own: they got the ids"),
        ("no cancel", "cancel ends a run: `cancel` failed"),
        ("knows all", "an unknown run is an error: `status` succeeded"),
    ] {
        let report = report(flaw).await;
        assert!(!report.passed() && report.to_string().contains(line), "{flaw}:\n{report}");
    }
}
