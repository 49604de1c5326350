use std::{future::pending, io::ErrorKind, net::TcpListener, sync::Arc};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
    response::Redirect,
    routing::get,
};
use hostler::{
    ErrorCode, Host, Identity, Role, Storage,
    readiness::{Depth, ReadinessStatus},
};
use hostler_tests::{Scratch, Server, Value, eventually, is_alive, json};
use tokio::sync::Barrier;

use super::{check, lines, report, valid};

/// A web server for checks to look at, and its port. `/together` answers once three ask at a time.
async fn web_server() -> u16 {
    let models = async |headers: HeaderMap| match headers.contains_key("authorization") {
        true => Ok(Json(json!({ "data": [{ "id": "small" }, { "id": "other" }] }))),
        false => Err(StatusCode::UNAUTHORIZED),
    };
    let barrier = Arc::new(Barrier::new(3));
    let app = Router::new()
        .route("/models", get(models))
        .route("/moved", get(async || Redirect::temporary("/models")))
        .route("/loop", get(async || Redirect::temporary("/loop")))
        .route("/page", get(async || "<html>"))
        .route("/silent", get(pending::<()>))
        .route("/together", get(async move || Json(barrier.wait().await.is_leader())));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async { axum::serve(listener, app).await });
    port
}

fn fake(id: &str, mut keys: Value) -> Value {
    (keys["id"], keys["type"]) = (id.into(), "fake".into());
    keys
}

#[tokio::test]
async fn without_probe_nothing_is_started_or_contacted() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let dir = Scratch::with_config(json!({
        "runtimes": [
            { "id": "gateway", "type": "deepagents", "endpoint": url, "timeoutMs": 200 },
            { "id": "program", "type": "command", "command": "./mark", "readiness": "command_spawn" },
            fake("status", json!({ "readiness": { "check": "http_status", "url": url }, "timeoutMs": 200 })),
            fake("models", json!({ "readiness": { "check": "http", "modelsUrl": url }, "timeoutMs": 200 })),
        ],
        "mcpServers": { "m": { "command": "./mark", "readiness": { "check": "command_spawn", "graceMs": 60_000 }, "required": true } },
    }));
    dir.script("mark", "echo ran >>marker");

    let passive = report(&dir, "doctor", 0).await;
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert!(!dir.join("marker").exists() && !dir.join(".hostler").exists());
    assert_eq!(
        lines(&passive["runtimes"], &["id", "status", "reachable"]),
        ["gateway configured null", "models configured null", "program ready true", "status configured null"],
    );
    assert_eq!(
        lines(&passive["runtimes"][2]["checks"], &["name", "status"]),
        ["command_exists passed", "command_spawn not_run"]
    );
    assert_eq!(lines(&passive["mcpServers"][0]["checks"], &["name", "status"]), ["command_spawn not_run"]);
    assert_eq!((&passive["status"], &passive["deployable"]), (&json!("warning"), &json!(true)));

    report(&dir, "doctor --probe", 0).await;
    assert!(listener.accept().is_ok() && dir.join("marker").exists());
}

#[tokio::test]
async fn ten_mistakes_come_in_one_pass_each_with_its_cure() {
    let dir = Scratch::with_config(json!({
        "defaultRuntime": "nobody",
        "runtimes": [
            fake("good", json!({})),
            fake("good", json!({})),
            { "type": "comand" },
            fake("flag", json!({ "capabilities": [{ "name": "a", "mutationClas": "write" }] })),
            fake("switch", json!({ "enabled": "maybe" })),
            fake("check", json!({ "readiness": "ping" })),
        ],
        "routes": { "a": { "primary": "absent", "fallbacks": ["gone"] }, "b": { "primary": "good", "policy": "cheap" } },
        "mcpServers": { "m": { "transport": "pigeon" } },
    }));
    let doctor = report(&dir, "doctor", 1).await;
    assert_eq!((&doctor["status"], &doctor["deployable"]), (&json!("blocked"), &json!(false)));
    let mut ids = lines(&doctor["findings"], &["id"]);
    ids.sort();
    let expected = "default_runtime_unknown enabled_invalid mcp_transport_unknown readiness_check_unknown \
        route_fallback_unknown route_policy_unknown route_primary_unknown runtime_id_duplicate runtime_invalid \
        runtime_type_unknown";
    assert_eq!(ids.join(" "), expected);

    let text = dir.hostler(["doctor"]).run().await.exits(1).stdout;
    assert_eq!(
        (text.matches("error: agent-runtimes.json:").count(), text.matches(" hint: ").count()),
        (10, 10),
        "{text}"
    );
    let row = text.lines().find(|line| line.contains("runtime:good ")).unwrap();
    assert!(row.starts_with("warning") && row.ends_with("Run `hostler doctor --probe`."), "{text}");
}

#[tokio::test]
async fn each_check_says_what_it_saw_in_fixed_words() {
    let port = web_server().await;
    let url = |path| format!("http://localhost:{port}/{path}");
    let models = |path| json!({ "check": "http", "modelsUrl": url(path), "headers": { "Authorization": "Bearer x" } });
    let status = |url| json!({ "check": "http_status", "url": url });
    let spawn = |script, grace_ms| json!({ "check": "command_spawn", "command": "sh", "args": ["-c", script], "graceMs": grace_ms });
    let cases = [
        (json!("none"), "configured", "no check is configured"),
        (json!({ "check": "command_exists", "command": "sh" }), "ready", "the command is an executable"),
        (
            json!({ "check": "command_exists", "command": "./agent-runtimes.json" }),
            "unavailable",
            "the command is missing or not executable",
        ),
        (spawn("exit 0", 60_000), "ready", "the command started"),
        (spawn("exit 3", 60_000), "unavailable", "the command exited with a failure"),
        (spawn("sleep 600 & echo $! >pid; exit 3", 60_000), "unavailable", "the command exited with a failure"),
        (spawn("cat; exit 3", 100), "ready", "the command started"),
        (status(url("absent")), "ready", "the server answered"),
        (status(url("loop")), "ready", "the server answered"),
        (status(url("together")), "ready", "the server answered"),
        (status(url("together")), "ready", "the server answered"),
        (status(url("together")), "ready", "the server answered"),
        (status(url("").replace("http", "https")), "unavailable", "the connection failed"),
        (status("file:///absent".into()), "unavailable", "the address is no HTTP or HTTPS URL"),
        (models("moved"), "ready", "the server listed its models"),
        (models("loop"), "unavailable", "there were too many redirects"),
        (models("page"), "unavailable", "the answer is no list of models"),
        (models("absent"), "unavailable", "the server answered with an error"),
        (json!({ "check": "http", "modelsUrl": url("models") }), "unavailable", "the server refused access"),
    ];
    let entry = |(index, (readiness, ..)): (usize, (Value, _, _))| {
        fake(&format!("{index:02}"), json!({ "readiness": readiness, "timeoutMs": 50_000 }))
    };
    let mut runtimes: Vec<_> = cases.iter().cloned().enumerate().map(entry).collect();
    runtimes.push(fake("silent", json!({ "readiness": status(url("silent")), "timeoutMs": 100 })));
    let dir = Scratch::with_config(runtimes.into());

    let doctor = report(&dir, "doctor --probe", 0).await;
    let silent = (Value::Null, "unavailable", "there was no answer in time");
    for (index, (readiness, status, message)) in cases.into_iter().chain([silent]).enumerate() {
        let runtime = &doctor["runtimes"][index];
        assert_eq!(
            json!([runtime["status"], lines(&runtime["checks"], &["message"])]),
            json!([status, [message]]),
            "{readiness}"
        );
    }
    assert!(!doctor.to_string().contains("localhost"));
    assert!(!is_alive(dir.read("pid").trim().parse::<u32>().unwrap()));
}

#[tokio::test]
async fn what_is_required_has_to_be_observed() {
    let url = format!("http://127.0.0.1:{}/models", web_server().await);
    let readiness = json!({ "check": "http", "modelsUrl": url, "headers": { "Authorization": "x" } });
    let dir = Scratch::with_config(json!([
        fake("a", json!({ "requires": ["agent.echo"] })),
        fake("b", json!({ "requires": ["agent.other"] })),
        fake("c", json!({ "requires": ["small"], "readiness": readiness })),
        fake("d", json!({ "requires": ["small", "large"], "readiness": readiness })),
        fake("e", json!({ "available": false, "capabilities": ["x"] })),
        fake("f", json!({ "enabled": false })),
    ]));
    let doctor = report(&dir, "doctor --probe", 0).await;
    assert_eq!(
        lines(&doctor["runtimes"], &["status", "capabilitySource", "observedCapabilities"]),
        [
            r#"ready probed ["agent.echo"]"#,
            r#"degraded probed ["agent.echo"]"#,
            r#"ready probed ["small"]"#,
            r#"degraded probed ["small"]"#,
            "unavailable declared []",
            "unavailable none []",
        ],
    );
    assert_eq!(lines(&doctor["findings"], &["id", "severity", "runtimeId"]), ["runtime_unavailable warning e"]);
}

#[tokio::test]
async fn a_route_stands_as_the_runtime_that_it_would_use() {
    let route = |mut keys: Value| {
        keys["capability"] = "x".into();
        keys
    };
    let mut config = json!({
        "runtimes": [
            fake("down", json!({ "available": false })),
            fake("dear", json!({ "capabilities": ["x", "y"], "cost": 9 })),
            fake("cheap", json!({ "capabilities": ["x"], "cost": 1 })),
            fake("other", json!({})),
        ],
        "routes": {
            "a": route(json!({ "primary": "down", "fallbacks": ["other", "dear", "cheap"], "required": true })),
            "b": route(json!({ "primary": "dear", "fallbacks": ["cheap"], "policy": "prefer_low_cost" })),
            "c": route(json!({ "primary": "cheap", "fallbacks": ["dear"], "requires": ["y"] })),
            "d": route(json!({ "primary": "cheap", "requires": ["y"] })),
            "e": route(json!({ "primary": "cheap", "requires": ["y"], "allowDegraded": true })),
            "f": route(json!({ "primary": "down", "fallbacks": ["dear"], "policy": "manual_only" })),
        },
    });
    let dir = Scratch::with_config(config.clone());
    let doctor = report(&dir, "doctor --probe", 0).await;
    assert_eq!(
        lines(&doctor["routes"], &["name", "selected", "status", "missingCapabilities", "allowDegradedApplied"]),
        [
            "a dear ready [] false",
            "b cheap ready [] false",
            "c dear ready [] false",
            r#"d cheap degraded ["y"] false"#,
            r#"e cheap ready ["y"] true"#,
            "f null unavailable [] false",
        ],
    );
    assert_eq!(lines(&doctor["findings"], &["id"]), ["runtime_unavailable", "route_requires_unsatisfied"]);

    config["routes"]["f"]["required"] = true.into();
    dir.config(config);
    assert_eq!(report(&dir, "doctor --probe", 1).await["findings"][0]["id"], "required_route_unavailable");
    assert_eq!(report(&dir, "doctor", 0).await["routes"][5]["status"], "configured");
}

#[tokio::test]
async fn a_route_is_not_passed_on_a_check_that_routing_does_not_go_by() {
    let url = format!("http://127.0.0.1:{}/models", web_server().await);
    let models = json!({ "check": "http", "modelsUrl": url, "headers": { "Authorization": "x" } });
    let dir = Scratch::with_config(json!({
        "runtimes": [
            fake("unasked", json!({ "readiness": { "check": "command_exists", "command": "sh" } })),
            fake("listing", json!({ "readiness": models, "capabilities": ["x"] })),
        ],
        "routes": {
            "a": { "primary": "unasked" },
            "b": { "primary": "listing", "capability": "x", "requires": ["small"] },
            "c": { "primary": "listing", "capability": "x" },
        },
    }));
    let doctor = report(&dir, "doctor --probe", 0).await;
    for (route, expected, has_runtime) in [
        ("a", "warning capability_unknown", false),
        ("b", "warning requires_unsatisfied", false),
        ("c", "ready runtime_ready", true),
    ] {
        assert_eq!(check(&doctor, &format!("route:{route}")), expected);
        let explained = dir.hostler(["run", "--explain", "--route", route]).run().await.success().stdout;
        assert_eq!(explained.contains("would fail with runtime_unavailable"), !has_runtime, "{explained}");
    }
}

#[tokio::test]
async fn a_route_does_not_count_on_an_unchecked_runtime_that_the_server_knows_is_down() {
    let server = Server::start(json!({
        "runtimes": [fake("r", json!({ "available": false, "readiness": "none" }))],
        "routes": { "a": { "primary": "r", "required": true } },
    }))
    .await;
    server.client.runtime("r", "down").await;
    assert_eq!(check(&server.client.get("/v1/doctor").await.ok(), "route:a"), "blocked no_runtime");
}

#[tokio::test]
async fn a_command_is_looked_for_on_its_entrys_own_path() {
    let dir = Scratch::new();
    dir.script("mine", "cat");
    let env = json!({ "PATH": dir.path() });
    dir.config(json!([{ "type": "command", "command": "mine", "env": env, "readiness": "command_exists" }]));
    assert_eq!(check(&report(&dir, "doctor", 0).await, "runtime:command"), "ready check_passed");
}

#[tokio::test]
async fn a_servers_runs_count_again_after_another_process_saw_otherwise() {
    let dir =
        Scratch::with_config(json!([{ "id": "r", "type": "command", "command": "./agent", "capabilities": ["a"] }]));
    dir.script("agent", "exit 1");
    let server = Server::start_in(&dir).await;
    let standing = async || check(&server.client.get("/v1/doctor").await.ok(), "capability:r::a");
    let run_fails_and_shows = async || {
        assert_eq!(server.client.submit_and_wait(json!({ "capability": "a" })).await["status"], "failed");
        standing().await == "warning last_run_failed"
    };
    eventually("the failure to show", run_fails_and_shows).await;

    dir.script("agent", "cat");
    report(&dir, "smoke r", 0).await;
    assert_eq!(standing().await, "ready seen_working");
    dir.script("agent", "exit 1");
    eventually("the failure to show again", run_fails_and_shows).await;
}

#[tokio::test]
async fn only_a_required_mcp_server_blocks() {
    for (required, code, expected) in [(false, 0, "warning check_failed"), (true, 1, "blocked check_failed")] {
        let server = json!({ "command": "./absent", "readiness": "command_exists", "required": required });
        let dir = Scratch::with_config(json!({ "mcpServers": { "m": server, "off": { "enabled": false } } }));
        let doctor = report(&dir, "doctor", code).await;
        assert_eq!(check(&doctor, "mcp:m"), expected);
        assert_eq!(lines(&doctor["findings"], &["id"]), ["mcp_server_unavailable"]);
        assert_eq!(doctor["mcpServers"][1]["checks"][0]["status"], "skipped");
    }
}

#[tokio::test]
async fn checks_follow_what_the_journal_has_seen_under_this_config() {
    let mut config = json!({
        "runtimes": [{ "id": "r", "type": "command", "protocol": "jsonl", "command": "./agent", "capabilities": ["a", "b"] }],
        "routes": { "a": { "primary": "r", "required": true } },
    });
    let dir = Scratch::with_config(config.clone());
    let after = async |capability, event: &str, exit| {
        dir.script("agent", &format!(r#"echo '{{"type": "{event}", "model": "m"}}'; exit {exit}"#));
        dir.hostler(["run", "--capability", capability, "go"]).run().await.exits(exit);
    };
    let checks = async |code| {
        let doctor = report(&dir, "doctor", code).await;
        ["capability:r::a", "capability:r::b", "model"].map(|id| check(&doctor, id))
    };
    let unseen = ["warning not_seen", "warning not_seen", "warning no_call_seen"];
    assert_eq!(checks(0).await, unseen);
    after("a", "model_call_finished", 0).await;
    after("b", "agent_thinking", 1).await;
    assert_eq!(checks(0).await, ["ready seen_working", "warning last_run_failed", "ready last_call_succeeded"]);
    after("a", "model_call_failed", 1).await;
    assert_eq!(checks(1).await, ["blocked last_run_failed", "warning last_run_failed", "blocked last_call_failed"]);

    config["runtimes"][0]["timeoutMs"] = 20_000.into();
    dir.config(config);
    assert_eq!(checks(0).await, unseen);
}

#[tokio::test]
async fn a_mutating_capability_wants_a_named_approver() {
    let dir = Scratch::new();
    for (keys, expected) in [
        (json!({}), "warning capabilities_unknown"),
        (json!({ "capabilities": ["a"] }), "ready nothing_mutates"),
        (json!({ "capabilities": [{ "name": "a", "mutationClass": "write" }] }), "warning first_start_token_only"),
    ] {
        dir.config(json!([fake("r", keys)]));
        assert_eq!(check(&report(&dir, "doctor", 0).await, "approval"), expected);
    }
    dir.hostler(["token", "create", "reviewer", "--role", "approver"]).run().await.success();
    assert_eq!(check(&report(&dir, "doctor", 0).await, "approval"), "ready named_approver");
}

#[tokio::test]
async fn a_server_reports_what_it_knows_and_looks_afresh_for_an_approver() {
    let runtimes = [json!({ "id": "r", "type": "command", "command": "./agent" })];
    let dir = Scratch::with_config(json!({ "runtimes": runtimes, "rescanMs": 3_600_000 }));
    let agent = dir.script("agent", "cat");
    let server = Server::start_in(&dir).await;
    std::fs::remove_file(agent).unwrap();

    assert_eq!(valid("doctor", server.client.get("/v1/doctor").await.ok())["runtimes"][0]["status"], "ready");
    assert_eq!(report(&dir, "doctor", 0).await["runtimes"][0]["status"], "ready");
    server.client.get("/v1/doctor?probe=true").await.refused(403, "forbidden");
    assert_eq!(report(&dir, "doctor --probe", 0).await["runtimes"][0]["status"], "unavailable");
}

#[tokio::test]
async fn the_library_examines_a_set_up_with_no_host() {
    let dir = Scratch::new();
    let builder = Host::builder().dir(dir.path()).env([("", ""); 0]).config(json!([fake("r", json!({}))]));
    let report = tokio::spawn(async move { builder.doctor(Depth::Probe).await }).await.unwrap().unwrap();
    assert_eq!((report.deployable, report.runtimes[0].status), (true, ReadinessStatus::Ready));
}

#[tokio::test]
async fn the_library_starts_no_check_for_a_client() {
    let builder = Host::builder().env([("", ""); 0]).config(json!([])).storage(Storage::Memory);
    let (_, approver) = builder.start_with_approver().await.unwrap();
    let client = approver.host_for(Identity::new("planner", Role::Client));
    assert_eq!(client.doctor(Depth::Probe).await.unwrap_err().code, ErrorCode::Forbidden);
    assert!(!client.doctor(Depth::Passive).await.unwrap().probed);
}

#[tokio::test]
async fn a_look_leaves_an_empty_state_directory_empty() {
    let dir = Scratch::with_config(json!([fake("r", json!({}))]));
    std::fs::create_dir(dir.join(".hostler")).unwrap();
    for command in ["doctor", "runs", "agents"] {
        dir.hostler([command]).run().await.success();
        assert_eq!(std::fs::read_dir(dir.join(".hostler")).unwrap().count(), 0, "{command}");
    }
}
