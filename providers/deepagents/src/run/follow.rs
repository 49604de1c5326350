//! Follows a run to its end by its stream and its status at once, since either may fail.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use hostler_provider_api::{Decision, Error, Event, EventKind, Result, Run, RunStatus};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    sync::Notify,
    time::{Duration, Instant, sleep, timeout},
};

use super::{
    checkpoint::Checkpoint,
    feed::Feed,
    questions::Questions,
    remote::{RemoteRun, Report},
};
use crate::http::{Fault, Frame, error_text};

const POLL: Duration = Duration::from_secs(1);
/// A stream that is silent this long may have stalled. The limit doubles while a run is only quiet.
const SILENCE: Duration = Duration::from_secs(4);
const LONGEST_SILENCE: Duration = Duration::from_secs(32);
/// How long events get to catch up with a status.
const CATCH_UP: Duration = Duration::from_secs(2);
/// A replay that pauses this long is over.
const REPLAY_PAUSE: Duration = Duration::from_millis(500);

pub(crate) struct Follower {
    remote: Arc<RemoteRun>,
    run: Run,
    questions: Mutex<Questions>,
    /// Held while a decision is on its way.
    deciding: tokio::sync::Mutex<()>,
    reconnect: Notify,
    last_answer: Mutex<Instant>,
    asked_unannounced: AtomicBool,
    is_denied: AtomicBool,
    has_ended_remotely: AtomicBool,
}

impl Follower {
    pub(crate) fn new(remote: RemoteRun, run: Run, pending_approvals: Vec<String>) -> Self {
        let questions = Questions::resumed(&run, pending_approvals);
        Self {
            remote: Arc::new(remote),
            run,
            asked_unannounced: questions.has_unannounced().into(),
            questions: questions.into(),
            deciding: ().into(),
            reconnect: Notify::new(),
            last_answer: Instant::now().into(),
            is_denied: false.into(),
            has_ended_remotely: false.into(),
        }
    }

    pub(crate) fn checkpoint(&self) -> Value {
        json!(*self.remote.checkpoint.lock())
    }

    /// Emits the run's events, up to its final one.
    pub(crate) async fn follow(&self) {
        let last = self.until_end().await.unwrap_or_else(Event::failed);
        self.ensure_started().await;
        // A gateway may carry on after a denial, but the person's word stands.
        self.run.emit(if self.is_denied.load(SeqCst) { Event::new(EventKind::RunCancelled) } else { last }).await;
    }

    pub(crate) async fn decide(&self, decision: &Decision, close: impl FnOnce() -> Result<()>) -> Result<()> {
        let _deciding = self.deciding.lock().await;
        close()?;
        self.questions.lock().close(&decision.approval_id);
        self.is_denied.fetch_or(!decision.approved && !decision.continue_run, SeqCst);
        match self.remote.approve(decision, Questions::gateway_id(&decision.approval_id)).await {
            Ok(()) => Ok(()),
            Err(fault) if fault.is_gone() => Err(self.lost(&fault)),
            Err(_) if self.remote.is_past(|status| status != RunStatus::WaitingApproval).await => Ok(()),
            Err(fault) => {
                Err(Error::failed(format_args!("the decision did not get through: {}", self.explain(&fault))))
            }
        }
    }

    pub(crate) async fn cancel(&self) -> Result<()> {
        if self.has_ended_remotely.load(SeqCst) {
            return Ok(());
        }
        let failed = |fault| Error::failed(format_args!("the run may still be going: {}", self.explain(&fault)));
        self.remote.cancel().await.map_err(failed)
    }

    async fn until_end(&self) -> Result<Event> {
        let (report, announced) = tokio::select! {
            report = self.poll() => {
                let report = report?;
                (report, self.drain().await?)
            }
            announced = self.listen() => {
                let announced = announced?;
                self.has_ended_remotely.store(true, SeqCst);
                if let Some(last) = self_contained(&announced) {
                    return Ok(last);
                }
                (self.fetch_result().await?, Some(announced))
            }
        };
        self.has_ended_remotely.store(true, SeqCst);
        // A cancelled run may report `completed` later on.
        let cancelled = announced.filter(|event| event.kind == EventKind::RunCancelled);
        Ok(cancelled.as_ref().and_then(self_contained).unwrap_or_else(|| final_event(report)))
    }

    /// Reads the stream, again and again if need be, and gives the gateway's final event.
    async fn listen(&self) -> Result<Event> {
        let (mut pauses, mut silence) = (backoff(CATCH_UP), SILENCE);
        loop {
            let before = self.remote.checkpoint.lock().sequence;
            let read = async { self.read(self.remote.open(silence).await?, silence).await };
            let ended = tokio::select! {
                ended = read => ended,
                () = self.reconnect.notified() => continue,
            };
            if self.remote.checkpoint.lock().sequence != before {
                (pauses, silence) = (backoff(CATCH_UP), SILENCE);
            } else {
                silence = LONGEST_SILENCE.min(silence * 2);
            }
            match ended {
                Ok(Some(last)) => return Ok(last),
                Ok(None) => continue,
                Err(fault @ Fault::Stranger) => return Err(self.lost(&fault)),
                Err(fault) => tracing::debug!(run = self.run.id(), "{}", self.explain(&fault)),
            }
            let _ = timeout(pauses.next().unwrap_or(CATCH_UP), self.reconnect.notified()).await;
        }
    }

    /// Passes events on until the final one, which it gives, or until `silence`.
    async fn read(&self, mut feed: Feed, silence: Duration) -> Result<Option<Event>, Fault> {
        while let Ok(frame) = timeout(silence, feed.next()).await {
            let frame = frame?;
            *self.last_answer.lock() = Instant::now();
            if let Some(last) = self.pass_on(&mut feed, frame).await {
                return Ok(Some(last));
            }
        }
        Ok(None)
    }

    /// The checkpoint moves in the same step as the event is emitted, so this may be dropped anywhere.
    async fn pass_on(&self, feed: &mut Feed, frame: Frame) -> Option<Event> {
        let mut next = self.remote.checkpoint.lock().clone();
        let mut event = feed.sift(frame, &mut next)?;
        if event.kind == EventKind::ApprovalRequired && self.was_asked_already().await {
            event.kind = "notice".into();
            event = event.with("message", "The gateway's request for approval arrived late.");
        }
        // The status may have raised a question meanwhile.
        let current = self.remote.checkpoint.lock().clone();
        (next.started, next.questions) = (current.started, current.questions);
        match event.kind {
            _ if event.kind.is_final() => return Some(event),
            EventKind::RunStarted if std::mem::replace(&mut next.started, true) => {}
            EventKind::ApprovalRequired => self.ask(event, &mut next),
            _ => self.run.emit(marked(event, &next)).await,
        }
        let mut current = self.remote.checkpoint.lock();
        *current = Checkpoint {
            started: next.started || current.started,
            questions: next.questions.max(current.questions),
            ..next
        };
        None
    }

    /// Whether a request on the stream is the one that was inferred from the status. A second
    /// decision on it could answer the request after it.
    async fn was_asked_already(&self) -> bool {
        let is_open = self.questions.lock().has_unannounced();
        is_open
            || self.asked_unannounced.load(SeqCst)
                && self.remote.is_past(|status| status != RunStatus::WaitingApproval).await
    }

    fn ask(&self, event: Event, checkpoint: &mut Checkpoint) {
        checkpoint.questions += 1;
        self.questions.lock().raise(&self.run, marked(event, checkpoint), checkpoint.questions);
    }

    /// Asks for the status until it is final.
    async fn poll(&self) -> Result<Report> {
        let mut pauses = backoff(POLL);
        let mut unexplained: Option<(Instant, u64)> = None;
        loop {
            sleep(pauses.next().unwrap_or(POLL)).await;
            let asked = self.remote.checkpoint.lock().questions;
            let was_idle = self.has_no_question();
            match self.report().await? {
                None => {}
                Some(report) if report.status.is_final() => return Ok(report),
                Some(report) if report.status == RunStatus::WaitingApproval && was_idle && self.has_no_question() => {
                    match unexplained.filter(|&(_, then)| then == asked) {
                        Some((since, _)) if since.elapsed() >= CATCH_UP => self.ask_unannounced().await,
                        Some(_) => {}
                        None => {
                            unexplained = Some((Instant::now(), asked));
                            self.reconnect.notify_one();
                        }
                    }
                }
                Some(_) => unexplained = None,
            }
        }
    }

    fn has_no_question(&self) -> bool {
        self.questions.lock().is_empty() && self.deciding.try_lock().is_ok() && !self.is_denied.load(SeqCst)
    }

    async fn ask_unannounced(&self) {
        self.ensure_started().await;
        self.asked_unannounced.store(true, SeqCst);
        let mut checkpoint = self.remote.checkpoint.lock();
        self.ask(Questions::unannounced(checkpoint.questions + 1), &mut checkpoint);
    }

    /// One call for the status. `None` is a failure that may pass.
    async fn report(&self) -> Result<Option<Report>> {
        let give_up = self.remote.gateway.give_up;
        match self.remote.report().await {
            Ok(report) => {
                *self.last_answer.lock() = Instant::now();
                Ok(Some(report))
            }
            Err(fault) if fault.is_gone() => Err(self.lost(&fault)),
            Err(fault @ Fault::TooLarge(_)) => Err(Error::failed(self.explain(&fault))),
            Err(fault) if self.last_answer.lock().elapsed() >= give_up => {
                Err(Error::lost(format_args!("no news of the run for {give_up:?}: {}", self.explain(&fault))))
            }
            Err(_) => Ok(None),
        }
    }

    /// The status is final, so replay whatever the stream still owes. That also shows whose status it was.
    async fn drain(&self) -> Result<Option<Event>> {
        let replay = || async { self.read(self.remote.open(CATCH_UP).await?, REPLAY_PAUSE).await };
        loop {
            let before = self.remote.checkpoint.lock().sequence;
            let ended = timeout(self.remote.gateway.give_up.max(SILENCE), replay()).await;
            match ended {
                Ok(Err(fault @ Fault::Stranger)) => return Err(self.lost(&fault)),
                Ok(Err(_)) if self.remote.checkpoint.lock().sequence != before => {}
                Ok(Ok(last)) => return Ok(last),
                _ => return Ok(None),
            }
        }
    }

    /// The final event has come, but the result is only in the status, which may lag.
    async fn fetch_result(&self) -> Result<Report> {
        let (since, mut pauses) = (Instant::now(), backoff(POLL));
        loop {
            if let Some(report) = self.report().await?.filter(|report| report.status.is_final()) {
                return match self.remote.confirm().await {
                    Err(fault @ Fault::Stranger) => Err(self.lost(&fault)),
                    _ => Ok(report),
                };
            }
            if since.elapsed() >= self.remote.gateway.give_up {
                return Err(Error::lost(self.explain(&Fault::foreign("no result for a run that it said had ended"))));
            }
            sleep(pauses.next().unwrap_or(POLL)).await;
        }
    }

    async fn ensure_started(&self) {
        let started = std::mem::replace(&mut self.remote.checkpoint.lock().started, true);
        if !started {
            let mut event = Event::new(EventKind::RunStarted);
            event.checkpoint = Some(self.checkpoint());
            self.run.emit(event).await;
        }
    }

    fn explain(&self, fault: &Fault) -> String {
        self.remote.gateway.explain(fault)
    }

    fn lost(&self, fault: &Fault) -> Error {
        self.has_ended_remotely.store(true, SeqCst);
        self.remote.gateway.lost(fault)
    }
}

fn marked(mut event: Event, checkpoint: &Checkpoint) -> Event {
    event.checkpoint = Some(json!(checkpoint));
    event
}

fn backoff(longest: Duration) -> ExponentialBackoff {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(50))
        .with_max_delay(longest)
        .without_max_times()
        .build()
}

/// The run's end, if the gateway's final event tells all of it.
fn self_contained(announced: &Event) -> Option<Event> {
    match announced.kind {
        EventKind::RunCancelled => Some(Event::new(EventKind::RunCancelled)),
        EventKind::RunFailed => Some(Event::failed(Error::failed(error_text(announced.fields.get("error")?)?))),
        _ => None,
    }
}

fn final_event(report: Report) -> Event {
    match report.status {
        RunStatus::Completed if report.result.is_null() => Event::completed(json!({})),
        RunStatus::Completed => Event::completed(report.result),
        RunStatus::Cancelled => Event::new(EventKind::RunCancelled),
        _ => Event::failed(Error::failed(error_text(&report.error).as_deref().unwrap_or("the gateway gave no reason"))),
    }
}
