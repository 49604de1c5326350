use hostler_tests::{Method, Reply, json};

use super::{Mcp, client::initialize, server};

#[tokio::test]
async fn it_takes_a_token_and_no_web_page() {
    let server = server().await;
    for method in [Method::POST, Method::GET, Method::DELETE] {
        Reply::to(Mcp::stateless(&server.client.with_token("")).http(method)).await.refused(401, "unauthorized");
    }
    let mcp = Mcp::stateless(&server.client);
    Reply::to(mcp.http(Method::PUT)).await.refused(405, "method_not_allowed");
    let from = |origin| Reply::to(mcp.http(Method::POST).header("origin", origin).json(&initialize()));
    from("https://example.com").await.refused(403, "forbidden");
    from("null").await.refused(403, "forbidden");
    from("http://localhost:6274").await.ok();
}

#[tokio::test]
async fn a_session_is_unknown_to_other_tokens_and_its_streams_end_with_its_own() {
    let server = server().await;
    let [stateless, owner] = Mcp::of_both_kinds(&server.named("owner", "client").await).await;
    let mut stranger = Mcp::stateless(&server.approver);
    stranger.session = owner.session.clone();
    for method in [Method::POST, Method::GET, Method::DELETE] {
        let ping = json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" });
        assert_eq!(Reply::to(stranger.http(method).json(&ping)).await.status, 404);
    }
    let streams = [stateless.listen().await, owner.listen().await];
    server.approver.delete("/v1/tokens/owner").await.ok();
    for stream in streams {
        assert!(stream.rest().await.is_empty());
    }
}

#[tokio::test]
async fn each_token_has_only_so_many_sessions() {
    let server = server().await;
    let first = Mcp::in_session(&server.client).await;
    let open = || Reply::to(Mcp::stateless(&server.client).http(Method::POST).json(&initialize()));
    for _ in 1..256 {
        open().await.ok();
    }
    open().await.refused(429, "queue_full");
    // Within a session it opens none, so it takes no turn among those that do.
    Reply::to(first.http(Method::POST).json(&initialize())).await.ok();
    Mcp::in_session(&server.approver).await;
    Reply::to(first.http(Method::DELETE)).await.ok();
    open().await.ok();
}
