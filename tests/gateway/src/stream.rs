//! `GET /runs/{id}/events`.

use std::{future::pending, io, sync::Arc, time::Duration};

use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};
use futures_util::stream;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::{mpsc, watch};

use crate::{
    Fault,
    state::{Frame, State},
};

struct Connection {
    shared: Arc<Mutex<State>>,
    run_id: String,
    faults: Vec<Fault>,
    closes_at_end: bool,
    /// How many bytes are left before the split or the break.
    cut: Option<usize>,
    chunks: mpsc::Sender<io::Result<Vec<u8>>>,
}

pub(crate) fn open(shared: Arc<Mutex<State>>, state: &mut State, id: &str, query: &str) -> Response {
    let parameter = |name: &str| query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    let mut opening = greeting(state);
    let mut next = 0;
    if state.is_current() {
        if parameter("epoch").is_some_and(|epoch| epoch != state.epoch) {
            opening.push(json!({"type": "degraded", "reason": "history lost"}).to_string().into());
        } else if let Some(after) = parameter("after") {
            next = after.parse::<usize>().expect("a sequence") + 1;
        }
    }
    let (faults, closes_at_end) = (state.faults.clone(), state.is_current());
    let cuts = state.has(Fault::SplitsAtOffset) || state.has(Fault::BreaksAtOffset);
    let run = state.run(id).expect("the route found the run");
    run.times_streamed += 1;
    let cut =
        run.request["arguments"]["offset"].as_u64().filter(|_| cuts && run.times_streamed == 1).map(|at| at as usize);
    let frames = run.frames.subscribe();
    if state.has(Fault::RestartsAfterNextStream) {
        state.faults.clear();
        state.life += 1;
        state.restart_with_stranger("agent.research");
    }

    let (chunks, mut body) = mpsc::channel(1);
    let connection = Connection { shared, run_id: id.to_owned(), faults, closes_at_end, cut, chunks };
    tokio::spawn(async move {
        let client = connection.chunks.clone();
        tokio::select! {
            _ = connection.serve(opening, frames, next) => {}
            () = client.closed() => {}
        }
    });
    let body = Body::from_stream(stream::poll_fn(move |context| body.poll_recv(context)));
    ([(header::CONTENT_TYPE, "text/event-stream")], body).into_response()
}

pub(crate) fn size(state: &mut State, id: &str) -> usize {
    let (mut all, faults) = (greeting(state), state.faults.clone());
    all.extend(state.run(id).expect("the gateway has that run").frames.borrow().iter().map(|frame| frame.data.clone()));
    all.iter().map(|data| encode(&faults, data).len()).sum()
}

impl Connection {
    /// `None` is an early end.
    async fn serve(
        mut self,
        opening: Vec<Vec<u8>>,
        mut frames: watch::Receiver<Vec<Frame>>,
        mut next: usize,
    ) -> Option<()> {
        if self.faults.contains(&Fault::StreamCloses) {
            return None;
        }
        for data in opening {
            self.send(&data).await?;
        }
        loop {
            let unsent: Vec<Frame> = frames.borrow_and_update().iter().skip(next).cloned().collect();
            for frame in unsent {
                next += 1;
                if self.faults.iter().any(|fault| matches!(fault, Fault::Omits(kind) if *kind == frame.kind)) {
                    continue;
                }
                self.send(&frame.data).await?;
                if self.faults.contains(&Fault::StreamBreaks) && self.is_first_to_send(next) {
                    return self.reset().await;
                }
                if self.closes_at_end && matches!(&*frame.kind, "run_completed" | "run_failed" | "run_cancelled") {
                    return Some(());
                }
            }
            // A stream whose run is forgotten stalls too, as it does behind a proxy.
            if self.faults.contains(&Fault::StreamStalls) || frames.changed().await.is_err() {
                return pending().await;
            }
        }
    }

    async fn send(&mut self, data: &[u8]) -> Option<()> {
        let mut bytes = encode(&self.faults, data);
        match self.cut.take() {
            Some(cut) if cut < bytes.len() => {
                let rest = bytes.split_off(cut);
                self.chunks.send(Ok(std::mem::replace(&mut bytes, rest))).await.ok()?;
                if self.faults.contains(&Fault::BreaksAtOffset) {
                    return self.reset().await;
                }
            }
            cut => self.cut = cut.map(|cut| cut - bytes.len()),
        }
        self.chunks.send(Ok(bytes)).await.ok()
    }

    async fn reset(&self) -> Option<()> {
        // The server drops what it has not flushed when a body fails.
        tokio::time::sleep(Duration::from_millis(5)).await;
        let _ = self.chunks.send(Err(io::ErrorKind::ConnectionReset.into())).await;
        None
    }

    fn is_first_to_send(&self, count: usize) -> bool {
        let mut state = self.shared.lock();
        let run = state.run(&self.run_id).filter(|run| run.frames_sent < count);
        run.map(|run| run.frames_sent = count).is_some()
    }
}

fn greeting(state: &State) -> Vec<Vec<u8>> {
    let epoch = json!({"type": "stream_epoch", "epoch": state.epoch});
    state.is_current().then(|| epoch.to_string().into()).into_iter().collect()
}

fn encode(faults: &[Fault], data: &[u8]) -> Vec<u8> {
    for fault in faults {
        if let Fault::LineEnd(line_end) = fault {
            let (end, (brace, rest)) = (line_end.as_bytes(), data.split_at(1));
            return [":ü".as_bytes(), end, b"data:", brace, end, b"data: ", rest, end, end].concat();
        }
    }
    [b"data: ", data, b"\n\n"].concat()
}
