//! Each bad request gets the documented error, which names its cause, and leaves nothing behind.

use futures_util::{StreamExt, stream};
use hostler_tests::{Method, Reply, Value, json};
use reqwest::Body;

use super::{request, server, text};

#[track_caller]
fn check(case: &str, reply: Reply, status: u16, code: &str, cause: &str) {
    assert_eq!(reply.status, status, "{case}: {}", reply.body);
    let said = reply.refused(status, code);
    assert!(said.contains(cause), "{case}: {said}");
}

#[tokio::test]
async fn bad_paths_and_queries() {
    let server = server().await;
    let run = format!("/v1/runs/{}", text(&server.client.submit(request("agent.echo")).await["runId"]));
    for (line, status, code, cause) in [
        ("GET /v2/runs", 404, "not_found", "/v2/runs"),
        ("GET /v1/runs/", 404, "not_found", "/v1/runs/"),
        ("POST RUN/approve", 404, "not_found", "/approve"),
        ("GET /v1/runs/nope", 404, "run_not_found", "nope"),
        ("GET /v1/runs/%00'%20OR%201=1", 404, "run_not_found", "OR 1=1"),
        ("GET /v1/runs/nope/events", 404, "run_not_found", "nope"),
        ("POST /v1/runs/nope/cancel", 404, "run_not_found", "nope"),
        ("GET /v1/approvals/nope", 404, "approval_not_found", "nope"),
        ("DELETE /v1/grants/nope", 404, "not_found", "nope"),
        ("DELETE /v1/tokens/approver", 404, "not_found", "approver"),
        ("DELETE RUN", 405, "method_not_allowed", "DELETE"),
        ("GET RUN/cancel", 405, "method_not_allowed", "GET"),
        ("POST /healthz", 405, "method_not_allowed", "POST"),
        ("BREW /openapi.json", 405, "method_not_allowed", "BREW"),
        ("GET /v1/runs/%ff", 400, "invalid_request", "UTF-8"),
        ("GET RUN?wait=soon", 400, "invalid_request", "wait"),
        ("GET RUN?wait=-1", 400, "invalid_request", "wait"),
        ("GET RUN?wait=NaN", 400, "invalid_request", "wait"),
        ("GET RUN?wait=1&wait=2", 400, "invalid_request", "wait"),
        ("GET RUN/events?after=-1", 400, "invalid_request", "after"),
        ("GET /v1/runs?stauts=failed", 400, "invalid_request", "stauts"),
        ("GET /v1/runs?status=done", 400, "invalid_request", "completed"),
        ("GET /v1/runs?limit=0", 400, "invalid_request", "limit"),
        ("GET /v1/runs?limit=many", 400, "invalid_request", "limit"),
        ("GET /v1/runs?cursor=nope", 400, "invalid_request", "cursor"),
        ("GET /v1/runs?label=team", 400, "invalid_request", "KEY:VALUE"),
        ("GET /v1/runs?label=a:1&label=a:2", 400, "invalid_request", "two values"),
        ("GET /v1/approvals?all=yes", 400, "invalid_request", "all"),
        ("GET /v1/approvals?order=random", 400, "invalid_request", "newest"),
    ] {
        let (method, path) = line.split_once(' ').unwrap();
        let request = server.approver.request(method.parse().unwrap(), &path.replace("RUN", &run));
        check(line, Reply::to(request).await, status, code, cause);
    }
    assert_eq!(server.client.delete("/v1/runs").await.header("allow"), Some("POST,GET,HEAD"));
}

#[tokio::test]
async fn bad_run_requests() {
    let server = server().await;
    let echo = |more: &str| format!(r#"{{"capability": "agent.echo", "objective": "x", {more}}}"#).into_bytes();
    let nested = |depth| echo(&format!(r#""arguments": {{"a": {}{}}}"#, "[".repeat(depth), "]".repeat(depth)));
    let json = |value: Value| value.to_string().into_bytes();
    for (body, status, code, cause) in [
        (Vec::new(), 400, "invalid_request", "JSON object"),
        (b"[]".into(), 400, "invalid_request", "JSON object"),
        (b"{".into(), 400, "invalid_request", "line 1"),
        (b"{\"objective\": \"\xff\"}".into(), 400, "invalid_request", "line 1"),
        (json(json!({ "capability": 7 })), 400, "invalid_request", "capability"),
        (echo(r#""objectve": "x""#), 400, "invalid_request", "objectve"),
        (echo(r#""hops": 0"#), 400, "invalid_request", "hops"),
        (echo(r#""capability": "agent.write""#), 400, "invalid_request", "duplicate"),
        (echo(r#""arguments": []"#), 400, "invalid_request", "arguments"),
        (echo(r#""labels": {"size": 1}"#), 400, "invalid_request", "labels.size"),
        (echo(r#""route": "r""#), 400, "invalid_request", "route"),
        (nested(65), 400, "invalid_request", "64"),
        (nested(1_000_000), 400, "invalid_request", ""),
        (echo(r#""operation": "fly""#), 400, "operation_not_supported", "fly"),
        (json(request("agent.ecko")), 404, "capability_not_found", "agent.echo"),
        (json(json!({ "agent": "no::such", "objective": "x" })), 404, "agent_not_found", "no::such"),
        (json(json!({ "route": "nowhere", "objective": "x" })), 404, "route_not_found", "nowhere"),
        (json(json!({ "continues": "nope", "objective": "x" })), 404, "run_not_found", "nope"),
    ] {
        let case = String::from_utf8_lossy(&body[..body.len().min(100)]).into_owned();
        for path in ["/v1/runs", "/v1/explain"] {
            let reply = Reply::to(server.client.request(Method::POST, path).body(body.clone())).await;
            check(&case, reply, status, code, cause);
        }
    }
    check("wait", server.client.post("/v1/runs?wait=-1", request("agent.echo")).await, 400, "invalid_request", "wait");
    assert_eq!(server.approver.list("runs").await, [] as [Value; 0]);
}

#[tokio::test]
async fn bad_headers() {
    let server = server().await;
    let long = "k".repeat(10_000);
    for (name, values) in [
        ("Hostler-Hops", &["-1"][..]),
        ("Hostler-Hops", &["0", "9"]),
        ("Idempotency-Key", &[""]),
        ("Idempotency-Key", &["clé"]),
        ("Idempotency-Key", &["a", "b"]),
        ("Idempotency-Key", &[long.as_str()]),
    ] {
        let post = server.client.request(Method::POST, "/v1/runs").json(&request("agent.echo"));
        let post = values.iter().fold(post, |post, value| post.header(name, value.as_bytes()));
        check(&format!("{name}: {values:?}"), Reply::to(post).await, 400, "invalid_request", "");
    }
    assert_eq!(server.approver.list("runs").await, [] as [Value; 0]);
}

#[tokio::test]
async fn bad_grants_and_tokens() {
    let server = server().await;
    let later = "2999-01-01T00:00:00Z";
    for (path, body, cause) in [
        ("/v1/grants", json!({ "kinds": ["write"], "expiresAt": later }), "exactly one"),
        ("/v1/grants", json!({ "kinds": ["write"], "agent": null, "expiresAt": later }), "exactly one"),
        ("/v1/grants", json!({ "kinds": [], "runtimeId": "demo", "expiresAt": later }), "kinds"),
        ("/v1/grants", json!({ "kinds": ["write"], "runtimeId": "demo" }), "expiresAt"),
        ("/v1/grants", json!({ "kinds": ["write"], "runtimeId": "demo", "expiresAt": "soon" }), "expiresAt"),
        ("/v1/grants", json!({ "kinds": ["write"], "runtimeId": "demo", "expiresAt": later, "maxUse": 1 }), "maxUse"),
        ("/v1/tokens", json!({ "name": "ada" }), "role"),
        ("/v1/tokens", json!({ "name": "ada", "role": "root" }), "approver"),
        ("/v1/tokens", json!({ "name": "client", "role": "client" }), "taken"),
        ("/v1/tokens", json!({ "name": "a\nb", "role": "client" }), "cannot be a name"),
        // No URL could name it, so nothing could revoke it.
        ("/v1/tokens", json!({ "name": "..", "role": "client" }), "cannot be a name"),
    ] {
        check(&body.to_string(), server.approver.post(path, body).await, 400, "invalid_request", cause);
    }
    assert_eq!([server.approver.list("grants").await, server.approver.list("tokens").await].concat(), [] as [Value; 0]);
}

#[tokio::test]
async fn a_body_may_be_four_mebibytes_and_no_more() {
    let server = server().await;
    let post = |body: Body| Reply::to(server.client.request(Method::POST, "/v1/runs").body(body));
    let padded = |size| {
        let mut body = request("agent.echo").to_string().into_bytes();
        body.resize(size, b' ');
        Body::from(body)
    };

    post(padded(4 << 20)).await.ok();
    post(padded((4 << 20) + 1)).await.refused(413, "too_large");
    let endless = stream::repeat(()).map(|()| std::io::Result::Ok(vec![b' '; 1 << 16]));
    post(Body::wrap_stream(endless)).await.refused(413, "too_large");
}
