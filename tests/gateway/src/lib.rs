//! A gateway for tests, of either generation, which misbehaves to order.
//!
//! It serves `agent.review`, and `agent.research` of the mutation class `ingest`, which pauses for
//! approval. A run emits a tool call and a message, and completes with `completed OBJECTIVE`. One
//! whose objective starts with `hold` waits before its message, for [`Gateway::finish`].
//!
//! Like the real ones, it takes anything but `"approved": false` for a yes.

mod fault;
mod listen;
mod routes;
mod state;
mod stream;

use std::{sync::Arc, time::Duration};

use axum::http::HeaderMap;
use parking_lot::Mutex;
use serde_json::Value;

pub use self::fault::Fault;
use self::{
    listen::{Port, Server},
    state::State,
};

/// Which protocol a gateway speaks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Generation {
    /// It replays everything, never closes a stream, and reuses run ids after a restart.
    Early,
    /// It has epochs, resumes streams and makes unique ids.
    #[default]
    Current,
}

/// What is fixed for a gateway's life.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The protocol.
    pub generation: Generation,
    /// The bearer token that every route wants.
    pub token: Option<&'static str>,
    /// A path before every route, such as `/proxy`.
    pub prefix: &'static str,
    /// Serves HTTPS, under [`Gateway::certificate`].
    pub tls: bool,
    /// Listens on `::1` instead of `127.0.0.1`.
    pub ipv6: bool,
}

/// A request that the gateway got.
#[derive(Debug, Clone)]
pub struct Call {
    /// Its path and query, less the prefix.
    pub target: String,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body, or null.
    pub body: Value,
}

/// A running gateway. It has a thread of its own, so a test may block.
#[derive(Debug)]
pub struct Gateway {
    state: Arc<Mutex<State>>,
    server: Option<Server>,
    port: Port,
}

impl Gateway {
    /// A gateway with no fault, on a free port.
    pub fn start(generation: Generation) -> Self {
        Self::with(Options { generation, ..Options::default() })
    }

    /// [`start`](Self::start), with more choices.
    pub fn with(options: Options) -> Self {
        let port = Port::reserve(&options);
        let mut gateway = Self { state: Arc::new(Mutex::new(State::new(options))), server: None, port };
        gateway.come_back();
        gateway
    }

    /// Its port, which stays its own while it is away.
    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// Its URL, on `localhost`.
    pub fn endpoint(&self) -> String {
        let options = &self.state.lock().options;
        format!("{}://localhost:{}{}", if options.tls { "https" } else { "http" }, self.port(), options.prefix)
    }

    /// Its self-signed certificate, as PEM.
    pub fn certificate(&self) -> &str {
        self.port.certificate()
    }

    /// Replaces its faults.
    pub fn misbehave(&self, faults: impl IntoIterator<Item = Fault>) {
        self.state.lock().faults = faults.into_iter().collect();
    }

    /// Drops every connection and refuses new ones, but keeps its runs.
    pub fn go_away(&mut self) {
        self.server = None;
    }

    /// Listens again.
    pub fn come_back(&mut self) {
        self.server = Some(self.port.serve(self.state.clone()));
    }

    /// Restarts, and at once starts someone else's run of `capability`, which holds. On an early
    /// gateway that run gets the first id again. Connections survive, as they do through a proxy,
    /// unless the gateway [is away](Self::go_away).
    pub fn restart_with_stranger(&self, capability: &str) -> String {
        self.state.lock().restart_with_stranger(capability)
    }

    /// Restarts, and knows no run.
    pub fn restart(&self) {
        self.state.lock().restart();
    }

    /// Starts a new epoch in which the runs go on, with no history and with sequences from 0.
    pub fn lose_history(&self) {
        self.state.lock().lose_history();
    }

    /// The id of its newest run.
    pub fn newest_run(&self) -> String {
        self.state.lock().runs.last().expect("the gateway has a run").id.clone()
    }

    /// A run's status.
    pub fn status(&self, id: &str) -> &'static str {
        self.with_run(id, |run| run.status)
    }

    /// Adds an event to a run. It gets `runId`, `ts` and `sequence`.
    pub fn emit(&self, id: &str, event: Value) {
        self.with_run(id, |run| run.emit(event));
    }

    /// Adds a frame with these very bytes after `data: `.
    pub fn emit_raw(&self, id: &str, data: impl Into<Vec<u8>>) {
        self.with_run(id, |run| run.emit_raw(data.into()));
    }

    /// Completes a run.
    pub fn finish(&self, id: &str) {
        self.with_run(id, state::Run::complete);
    }

    /// Fails a run.
    pub fn fail(&self, id: &str, error: &str) {
        self.with_run(id, |run| run.fail(error));
    }

    /// The size of a run's whole stream, in bytes.
    pub fn stream_size(&self, id: &str) -> usize {
        stream::size(&mut self.state.lock(), id)
    }

    /// The requests so far whose path ends with `route`, such as `/runs` or `/approve`.
    pub fn calls(&self, route: &str) -> Vec<Call> {
        let on_route = |call: &&Call| call.target.split('?').next().is_some_and(|path| path.ends_with(route));
        self.state.lock().calls.iter().filter(on_route).cloned().collect()
    }

    /// Waits until there are `count` such [`calls`](Self::calls).
    pub async fn await_calls(&self, route: &str, count: usize) -> Vec<Call> {
        let enough = async {
            while self.calls(route).len() < count {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        let waited = tokio::time::timeout(Duration::from_secs(60), enough).await;
        assert!(waited.is_ok(), "the gateway got fewer than {count} calls of {route}");
        self.calls(route)
    }

    fn with_run<T>(&self, id: &str, act: impl FnOnce(&mut state::Run) -> T) -> T {
        act(self.state.lock().run(id).expect("the gateway has that run"))
    }
}
