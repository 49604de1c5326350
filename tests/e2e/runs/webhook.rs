//! `approvalWebhook`.

use axum::{Json, Router, http::StatusCode, routing::post};
use hostler_tests::{Server, Value, in_time, json};
use tokio::{net::TcpListener, sync::mpsc};

use super::{MARK, mutating, request, shell};

#[tokio::test]
async fn the_webhook_is_told_of_a_question_until_it_listens_and_gets_none_of_the_request() {
    let (calls, mut heard) = mpsc::channel(8);
    let receive = async move |Json(body): Json<Value>| {
        calls.send(body).await.unwrap();
        if calls.capacity() > 5 { StatusCode::BAD_GATEWAY } else { StatusCode::OK }
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/hook", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/hook", post(receive))).into_future());

    let server =
        Server::start(json!({ "runtimes": [shell([mutating("<!here>", MARK)])], "approvalWebhook": url })).await;
    let run = server.client.submit(request("<!here>", "confidential")).await;
    hostler_tests::eventually("two failures and a success", async || heard.len() == 3).await;
    let body = in_time("the call", heard.recv()).await.unwrap();
    let text = body["text"].as_str().unwrap();
    let approval_id = &run["pendingApprovals"][0]["approvalId"];
    assert_eq!(body, json!({ "text": text, "approvalId": approval_id, "runId": run["runId"], "agent": run["agent"] }));
    assert!(text.contains("waits for approval") && !text.contains("confidential") && !text.contains('<'), "{text}");
}
