//! A gateway that a test can take down, bring back and make deaf.

use std::{
    future::pending,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, HeaderValue, StatusCode},
    middleware::map_response,
    response::Response,
    routing::{get, post},
};
use hostler_tests::{Value, json};
use tokio::{net::TcpSocket, task::JoinHandle};

#[derive(Default)]
pub struct Script {
    pub capabilities: Value,
    /// `/health` does not answer while this is set.
    pub is_silent: bool,
    pub on_run: OnRun,
    /// What it has been asked to run.
    pub runs: Vec<Value>,
    pub probes: usize,
    /// That of the last probe.
    pub authorization: Option<String>,
}

#[derive(Clone, Copy, Default)]
pub enum OnRun {
    #[default]
    Complete,
    Hang,
    Answer(StatusCode),
}

type Shared = Arc<Mutex<Script>>;

pub struct Gateway {
    /// Bound but not listening, so that the port refuses connections and stays this test's.
    reserved: TcpSocket,
    serving: Option<JoinHandle<()>>,
    script: Shared,
}

impl Gateway {
    pub fn down() -> Self {
        Self { reserved: bind(([127, 0, 0, 1], 0).into()), serving: None, script: Shared::default() }
    }

    pub fn serving(capabilities: Value) -> Self {
        let mut gateway = Self::down();
        gateway.serve(capabilities);
        gateway
    }

    pub fn silent() -> Self {
        let gateway = Self::serving(json!([]));
        gateway.script().is_silent = true;
        gateway
    }

    pub fn serve(&mut self, capabilities: Value) {
        self.script().capabilities = capabilities;
        let listener = bind(self.reserved.local_addr().unwrap()).listen(1024).unwrap();
        let ended = json!({ "type": "run_completed", "runId": "1", "sequence": 0 });
        let events = ([("content-type", "text/event-stream")], format!("data: {ended}\n\n"));
        let status = json!({ "runId": "1", "status": "completed", "result": { "content": "done" } });
        let routes = Router::new()
            .route("/health", get(health))
            .route("/capabilities", get(async |State(it): State<Shared>| Json(it.lock().unwrap().capabilities.clone())))
            .route("/runs", post(run))
            .route("/runs/{id}", get(Json(status)))
            .route("/runs/{id}/events", get(events))
            .layer(map_response(close_connection))
            .with_state(self.script.clone());
        self.serving = Some(tokio::spawn(async move { axum::serve(listener, routes).await.unwrap() }));
    }

    pub async fn stop(&mut self) {
        let serving = self.serving.take().unwrap();
        serving.abort();
        serving.await.unwrap_err();
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }

    pub fn port(&self) -> u16 {
        self.reserved.local_addr().unwrap().port()
    }

    /// An entry for it, whose calls never time out within a test.
    pub fn entry(&self, id: &str) -> Value {
        let endpoint = format!("http://127.0.0.1:{}", self.port());
        json!({ "id": id, "type": "deepagents", "endpoint": endpoint, "timeoutMs": 600_000 })
    }
}

fn bind(address: SocketAddr) -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseport(true).unwrap();
    socket.bind(address).unwrap();
    socket
}

async fn health(State(script): State<Shared>, headers: HeaderMap) -> Json<Value> {
    script.lock().unwrap().authorization = headers.get("authorization").map(|value| value.to_str().unwrap().to_owned());
    script.lock().unwrap().probes += 1;
    while script.lock().unwrap().is_silent {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    Json(json!({ "ok": true, "version": "1" }))
}

async fn run(State(script): State<Shared>, Json(request): Json<Value>) -> (StatusCode, Json<Value>) {
    script.lock().unwrap().runs.push(request);
    let on_run = script.lock().unwrap().on_run;
    match on_run {
        OnRun::Complete => (StatusCode::OK, Json(json!({ "runId": "1", "status": "running" }))),
        OnRun::Hang => pending().await,
        OnRun::Answer(status) => (status, Json(json!({ "error": "not today" }))),
    }
}

/// With no connection kept open, closing the listener is all it takes to be down.
async fn close_connection(mut response: Response) -> Response {
    response.headers_mut().insert("connection", HeaderValue::from_static("close"));
    response
}
