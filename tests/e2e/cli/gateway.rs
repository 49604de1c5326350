//! A run on a gateway outlives the command that started it.

use std::{collections::HashMap, convert::Infallible};

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    response::{Sse, sse::Event},
    routing::{get, post},
};
use futures_util::{Stream, StreamExt, stream};
use hostler_tests::{Scratch, Value, json};
use tokio::{net::TcpListener, sync::watch};

use super::{assert_has, json_of, text};

/// The status of the gateway's one run, which pauses as soon as it starts.
type Status = watch::Sender<&'static str>;

async fn gateway() -> (Scratch, Status) {
    let status = Status::new("waiting_approval");
    let read = async |State(status): State<Status>| {
        Json(json!({ "runId": "only", "status": *status.borrow(), "result": { "content": "shunted" } }))
    };
    let router = Router::new()
        .route("/health", get(async || Json(json!({ "ok": true, "version": "1" }))))
        .route("/capabilities", get(async || Json(json!([{ "name": "shunt", "operations": ["run"] }]))))
        .route("/runs", post(async || Json(json!({ "runId": "only", "status": "running" }))))
        .route("/runs/only", get(read))
        .route("/runs/only/events", get(events))
        .route("/runs/only/{verb}", post(act))
        .with_state(status.clone());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    (Scratch::with_config(json!([{ "type": "deepagents", "endpoint": endpoint }])), status)
}

async fn act(State(status): State<Status>, Path(verb): Path<String>, body: String) -> Json<Value> {
    status.send_replace(if verb == "approve" && body.contains(r#""approved":true"#) {
        "completed"
    } else {
        "cancelled"
    });
    Json(json!({ "ok": true }))
}

async fn events(
    State(status): State<Status>,
    Query(query): Query<HashMap<String, u64>>,
) -> Sse<impl Stream<Item = Result<Event, Infallible>>> {
    let past = [
        json!({ "type": "stream_epoch", "epoch": "1" }),
        json!({ "type": "run_started", "sequence": 0, "ts": "2026-01-02T03:04:05Z" }),
        json!({ "type": "approval_required", "sequence": 1, "approvalId": "a", "reason": "switch 9 is frozen" }),
    ];
    let end = async move {
        let end = *status.subscribe().wait_for(|status| *status != "waiting_approval").await.unwrap();
        json!({ "type": format!("run_{end}"), "sequence": 2 })
    };
    let after = query.get("after").copied();
    let past = past.into_iter().filter(move |event| event["sequence"].as_u64().is_none_or(|own| Some(own) > after));
    Sse::new(stream::iter(past).chain(stream::once(end)).map(|event| Ok(Event::default().data(event.to_string()))))
}

#[tokio::test]
async fn with_no_server_a_later_command_reaches_the_paused_run() {
    let cases =
        [("approve", "approvalId", "completed"), ("deny", "approvalId", "cancelled"), ("cancel", "runId", "cancelled")];
    for (verb, id, end) in cases {
        let (dir, status) = gateway().await;
        let left = dir.hostler(["run", "--json", "-c", "shunt", "x"]).run().await.exits(3);
        assert_has(&left.stderr, &["switch 9 is frozen", "hostler approve"]);
        assert_eq!(*status.borrow(), "waiting_approval");

        let approval = left.json()["pendingApprovals"][0].clone();
        dir.hostler([verb, text(&approval, id)]).run().await.success();
        assert_eq!(*status.borrow(), end, "{verb}");
        assert_eq!(json_of(&dir, &["show", text(&approval, "runId")]).await["status"], end);
    }
}
