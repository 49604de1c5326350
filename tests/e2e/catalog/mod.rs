//! The catalog of a running server: start-up, live reload, outages and routes.

mod gateway;
mod manual;
mod outages;
mod reload;
mod routes;
mod saving;
mod start_up;

use hostler_tests::{Api, Server, Value, column, eventually, json};

fn fake(id: &str) -> Value {
    json!({ "id": id, "type": "fake" })
}

async fn agent_ids(api: &Api) -> Vec<String> {
    column(&api.list("agents").await, "agentInstanceId").into_iter().map(Into::into).collect()
}

/// Submits a run, expects it to complete, and gives it.
async fn completed(api: &Api, request: Value) -> Value {
    let run = api.submit_and_wait(request).await;
    assert_eq!(run["status"], "completed", "{run:#}");
    run
}

/// Waits until the notices about one runtime are exactly these, and gives their messages.
async fn announced(server: &Server, runtime_id: &str, expected: &[&str]) -> Vec<String> {
    eventually("those notices", async || {
        let mut notices = server.client.list("notices").await;
        notices.retain(|notice| notice["runtimeId"] == runtime_id);
        if column(&notices, "id") != expected {
            return Err(Value::from(notices));
        }
        Ok(column(&notices, "message").into_iter().map(Into::into).collect())
    })
    .await
}

/// Waits for a finding, and gives its message.
async fn finding(server: &Server, id: &str) -> String {
    eventually(id, async || {
        let listed = server.client.get("/v1/runtimes").await.ok();
        let finding = listed["findings"].as_array()?.iter().find(|finding| finding["id"] == id)?;
        finding["message"].as_str().map(Into::into)
    })
    .await
}
