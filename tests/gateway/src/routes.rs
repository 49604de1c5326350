//! The protocol's routes, and the faults that spoil their replies.

use std::{future::pending, io, sync::Arc};

use axum::{
    Json,
    body::{Body, Bytes, to_bytes},
    extract::Request,
    http::{Method, StatusCode, header},
    response::{Html, IntoResponse, Redirect, Response},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{Call, Fault, state::State, stream};

const SERVED: [&str; 2] = ["agent.review", "agent.research"];

/// An error closes the connection.
pub(crate) async fn answer(shared: Arc<Mutex<State>>, life: u64, request: Request) -> io::Result<Response> {
    let (head, body) = request.into_parts();
    let body = to_bytes(body, usize::MAX).await.map_err(io::Error::other)?;
    let target = head.uri.to_string();
    if shared.lock().has(Fault::NeverAnswers) {
        return pending().await;
    }
    let mut state = shared.lock();
    if life < state.life {
        return Err(io::ErrorKind::ConnectionReset.into());
    }
    let Some(path) = target.strip_prefix(state.options.prefix) else { return Ok(page(404)) };
    let body = serde_json::from_slice(&body).unwrap_or_default();
    let call = Call { target: path.to_owned(), headers: head.headers, body };
    state.calls.push(call.clone());

    for fault in &state.faults {
        match fault {
            Fault::ProxyPage(status) => return Ok(page(*status)),
            Fault::Redirects => return Ok(Redirect::temporary(&target).into_response()),
            Fault::EndlessReply => return Ok(endless()),
            _ => {}
        }
    }
    let authorization = call.headers.get(header::AUTHORIZATION);
    if state.options.token.is_some_and(|token| authorization.is_none_or(|given| *given != format!("Bearer {token}"))) {
        return Ok(error(StatusCode::UNAUTHORIZED, "who are you?"));
    }
    let mut response = route(&shared, &mut state, &head.method, &call);
    if head.method == Method::POST && state.has(Fault::HangsUpOnPost) {
        return Err(io::ErrorKind::ConnectionReset.into());
    }
    if head.method == Method::POST && state.has(Fault::FailsAfterPost) {
        response = error(StatusCode::INTERNAL_SERVER_ERROR, "out of ink");
    }
    if state.has(Fault::NoKeepAlive) {
        response.headers_mut().insert(header::CONNECTION, header::HeaderValue::from_static("close"));
    }
    Ok(response)
}

fn route(shared: &Arc<Mutex<State>>, state: &mut State, method: &Method, call: &Call) -> Response {
    let (path, query) = call.target.split_once('?').unwrap_or((&call.target, ""));
    let segments: Vec<&str> = path.split('/').skip(1).collect();
    let (faults, is_current) = (state.faults.clone(), state.is_current());
    let reply = match (method.as_str(), segments.as_slice()) {
        ("GET", ["health"]) => json!({"ok": !state.has(Fault::Unhealthy), "version": "1.2.3"}),
        ("GET", ["capabilities"]) if !state.has(Fault::ListsNothing) => json!([
            {"name": SERVED[0], "tools": ["ls"]},
            {"name": SERVED[1], "operations": ["run", "plan"], "mutationClass": "ingest"},
        ]),
        ("POST", ["runs"]) if is_current && !SERVED.iter().any(|name| call.body["capability"] == *name) => {
            let refusal = json!({"error": "no such capability here", "served": SERVED});
            return (StatusCode::BAD_REQUEST, Json(refusal)).into_response();
        }
        ("POST", ["runs"]) => json!({"runId": state.start(call.body.clone()), "status": "running"}),
        (method, ["runs", id, rest @ ..]) => {
            let Some(run) = state.run(id) else { return error(StatusCode::NOT_FOUND, "unknown run") };
            match (method, rest) {
                ("GET", ["events"]) => return stream::open(shared.clone(), state, id, query),
                ("GET", []) => {
                    run.times_asked += 1;
                    let status = match run.status {
                        _ if faults.contains(&Fault::StatusLags) && run.times_asked <= 3 => "running",
                        "cancelled" if faults.contains(&Fault::CompletesWhenCancelled) => "completed",
                        status => status,
                    };
                    let result = (status == "completed").then(|| json!({"status": status, "content": run.content()}));
                    json!({"runId": id, "status": status, "result": result, "error": run.error})
                }
                ("POST", ["approve"]) if run.status != "waiting_approval" => json!({"ok": false}),
                ("POST", ["approve"]) => {
                    if call.body["approved"] == false && !faults.contains(&Fault::IgnoresDenial) {
                        run.status = "cancelled";
                    } else {
                        run.work();
                    }
                    json!({"ok": true})
                }
                ("POST", ["cancel"]) => {
                    run.end("cancelled", json!({}));
                    json!({"ok": true})
                }
                _ => Value::Null,
            }
        }
        _ => Value::Null,
    };
    if reply.is_null() { error(StatusCode::NOT_FOUND, "no such route") } else { Json(reply).into_response() }
}

fn error(status: StatusCode, text: &str) -> Response {
    (status, Json(json!({"error": text}))).into_response()
}

fn page(status: u16) -> Response {
    let status = StatusCode::from_u16(status).expect("a status code");
    (status, Html(format!("<html><body><h1>{status}</h1></body></html>"))).into_response()
}

fn endless() -> Response {
    let spaces = Bytes::from(vec![b' '; 1 << 16]);
    Body::from_stream(futures_util::stream::repeat_with(move || io::Result::Ok(spaces.clone()))).into_response()
}
