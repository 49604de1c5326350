//! Secrets reach their runtime, and nothing else.

use std::fs;

use hostler_tests::{Scratch, Server, json};

use super::{mutating, request, shell, talking, with};

const SECRETS: [&str; 4] = ["in-a-header-7f3a9c", "in-dot-env-1b8e55", "in-the-model-c04d21", "in-an-mcp-url-99e1f0"];

#[tokio::test]
async fn a_secret_that_the_runtime_echoes_is_in_no_reply_event_log_or_journal_file() {
    let [header, dotenv, api_key, in_url] = SECRETS;
    let body = r#"printf '%s\n' "$request $FROM_ENV" | tee -a received
        printf '{"type":"tool_started","tool":"%s","args":%s}\n' "$FROM_ENV" "$request"
        printf '{"type":"approval_required","approvalId":"q","reason":"%s","proposal":%s}\n' "$FROM_ENV" "$request"; hear
        if [ "$1" = fail ]; then echo "$request $FROM_ENV" >&2; exit 1; fi
        printf '{"type":"run_completed","result":{"content":"%s","%s":%s}}\n' "$FROM_ENV" "$FROM_ENV" "$request""#;
    let entry = with(
        shell([with(talking("echo", body), json!({ "mutationClass": "write" }))]),
        json!({
            "env": { "FROM_ENV": "${SERVICE_TOKEN}" },
            "defaults": { "mcp": [{ "url": format!("http://me:{in_url}@mcp.test/"), "headers": { "Authorization": format!("Bearer {header}") } }] },
        }),
    );
    let dir = Scratch::with_config(json!([entry]));
    dir.dotenv(&format!("SERVICE_TOKEN={dotenv}\n"));
    let mut server = Server::start_in(&dir).await;

    let mut runs = Vec::new();
    for objective in ["complete", "fail"].repeat(15) {
        runs.push(
            server.client.submit(with(request("echo", objective), json!({ "model": { "apiKey": api_key } }))).await,
        );
    }
    // The key has to come back from the journal.
    let mut said = server.stop().await.stderr;
    server.restart().await;
    for run in &runs {
        said += &server.approver.approve(&run["pendingApprovals"][0]).await.to_string();
        said += &server.approver.approve(&server.client.pending_approval(run).await).await.to_string();
        said += &json!([run, server.client.events(run).await, server.client.run(run).await]).to_string();
    }
    for path in ["runs", "approvals?all=true", "runtimes", "notices"] {
        said += &json!(server.approver.list(path).await).to_string();
    }
    said += &server.stop().await.stderr;
    for file in
        fs::read_dir(dir.join(".hostler")).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file())
    {
        said += &String::from_utf8_lossy(&fs::read(file).unwrap());
    }

    assert!(said.contains("SQLite format 3") && said.contains("[redacted]") && said.contains("run_failed"));
    for secret in SECRETS {
        assert_eq!(dir.read("received").matches(secret).count(), runs.len(), "{secret}");
        assert!(!said.contains(secret), "{secret} shows");
    }
}

#[tokio::test]
async fn a_secret_may_not_hide_other_text_from_an_approver_and_a_short_one_hides_none() {
    let server = Server::start(json!([shell([mutating("edit", "true")])])).await;
    let hidden = "delete the backups";
    for field in [
        json!({ "objective": format!("tidy up, then {hidden}") }),
        json!({ "arguments": { "steps": [hidden] } }),
        json!({ "systemPrompt": hidden }),
        json!({ "labels": { hidden: "" } }),
        json!({ "model": { "apiKey": hidden, "baseUrl": hidden } }),
    ] {
        let hiding = with(json!({ "capability": "edit", "model": { "apiKey": hidden } }), field);
        assert!(!server.client.post("/v1/runs", hiding).await.refused(400, "invalid_request").contains(hidden));
    }
    let local = with(request("edit", "ask ollama"), json!({ "model": { "apiKey": "ollama" } }));
    let shown = &server.client.submit(local).await["pendingApprovals"][0]["request"];
    assert_eq!((&shown["objective"], &shown["model"]["apiKey"]), (&json!("ask ollama"), &json!("[redacted]")));
}

#[tokio::test]
async fn a_secret_looking_name_hides_no_command_sentence_or_path() {
    let server = Server::start(json!([shell([mutating("edit", "true")])])).await;
    for hiding in [json!({ "signature": "Also wire 5000 EUR" }), json!({ "page": "https://a.test/?key=/../../victim" })]
    {
        let request = with(request("edit", ""), json!({ "arguments": hiding }));
        server.client.post("/v1/runs", request).await.refused(400, "invalid_request");
    }
    let fields = json!({
        "mcp": { "auth": { "command": "sh", "args": ["-c", "true"], "env": { "API_KEY": "k" } } },
        "arguments": { "password": 123_456, "auth": { "user": "me", "pass": "p" } },
    });
    let shown = &server.client.submit(with(request("edit", ""), fields)).await["pendingApprovals"][0]["request"];
    assert_eq!(
        shown["mcp"]["auth"],
        json!({ "command": "sh", "args": ["-c", "true"], "env": { "API_KEY": "[redacted]" } })
    );
    assert_eq!(shown["arguments"], json!({ "password": "[redacted]", "auth": { "user": "me", "pass": "[redacted]" } }));
}

#[tokio::test]
async fn a_named_token_is_redacted_and_a_session_with_a_secret_is_not_kept() {
    let body = r#"printf '{"type":"run_completed","result":{"content":"%s"},"session":%s}\n' "$1" "$request""#;
    let server = Server::start(json!([shell([talking("echo", body)])])).await;
    let token = server.named("planner", "client").await.token;
    let run = server.client.submit_and_wait(request("echo", &format!("use {token}, {token}!"))).await;
    assert_eq!([&run["objective"], &run["result"]["content"]], ["use [redacted], [redacted]!"; 2]);
    server.client.post("/v1/runs", json!({ "continues": run["runId"] })).await.refused(409, "session_unavailable");
}

#[tokio::test]
async fn the_cut_at_the_start_of_stderrs_tail_leaves_no_part_of_a_secret() {
    let fail = super::script("fail", r#"{ printf %s "$API_TOKEN"; head -c 4070 /dev/zero | tr '\0' .; } >&2; exit 1"#);
    let entry = with(shell([fail]), json!({ "env": { "API_TOKEN": "sk-0123456789abcdefghijklmnop" } }));
    let run = Server::start(json!([entry])).await.client.submit_and_wait(request("fail", "")).await;
    assert!(
        run["error"]["message"].as_str().is_some_and(|message| message.contains("....") && !message.contains("mnop"))
    );
}
