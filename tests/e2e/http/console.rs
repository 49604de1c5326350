//! The console's files and its sign-in. What it does in a browser is tested in `tests/console`.

use std::{fs, path::Path};

use hostler_tests::{Api, Reply, Server, Value, http_client, json};

use super::server;

async fn redeem(server: &Server, announcement: &Value) -> Reply {
    let link = announcement["console"].as_str().unwrap();
    let (_, code) = link.split_once("/#code=").unwrap();
    Reply::to(http_client().post(format!("{}/console/sessions", server.url)).body(json!({ "code": code }).to_string()))
        .await
}

async fn sign_in(server: &Server, announcement: &Value) -> Api {
    server.client.with_token(redeem(server, announcement).await.ok()["token"].as_str().unwrap())
}

fn announcement(server: &Server) -> Value {
    serde_json::from_str(server.process.stdout().lines().next().unwrap()).unwrap()
}

#[tokio::test]
async fn every_file_is_served_with_no_token_under_a_strict_policy() {
    let server = server().await;
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../host/console")).unwrap() {
        let file = entry.unwrap().path();
        let name = file.file_name().unwrap().to_str().unwrap();
        let (path, media_type) = match file.extension().unwrap().to_str().unwrap() {
            "html" => (String::new(), "text/html"),
            "js" => (format!("console/{name}"), "text/javascript"),
            "css" => (format!("console/{name}"), "text/css"),
            "svg" => (format!("console/{name}"), "image/svg+xml"),
            _ => continue,
        };
        let response = http_client().get(format!("{}/{path}", server.url)).send().await.unwrap();
        let header = |name: &str| response.headers()[name].to_str().unwrap();
        assert!(header("content-type").starts_with(media_type), "{name}");
        assert_eq!(header("x-content-type-options"), "nosniff");
        let policy = header("content-security-policy");
        for rule in ["default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"] {
            assert!(policy.contains(rule) && !policy.contains("unsafe"), "{policy}");
        }
        assert_eq!(response.text().await.unwrap(), fs::read_to_string(&file).unwrap());
    }
    server.client.post("/", json!({})).await.refused(405, "method_not_allowed");
}

#[tokio::test]
async fn the_link_signs_in_once_and_its_session_outlives_a_restart() {
    let mut server = server().await;
    let link = announcement(&server);
    let session = sign_in(&server, &link).await.token;
    assert_ne!(session, server.approver.token);
    redeem(&server, &link).await.refused(401, "unauthorized");
    let unused = server.dir.hostler(["console", "--json"]).spawn().wait().await.json();

    server.restart().await;
    redeem(&server, &unused).await.refused(401, "unauthorized");
    let whoami = server.client.with_token(&session).get("/v1/whoami").await.ok();
    assert_eq!(whoami, json!({ "name": "approver", "role": "approver" }));
    let prolonged = session.replacen("hss_", "hss_1", 1);
    server.client.with_token(&prolonged).get("/v1/whoami").await.refused(401, "unauthorized");
}

#[tokio::test]
async fn a_fresh_link_stands_for_its_makers_token_and_ends_with_it() {
    let server = server().await;
    let ada = server.named("ada", "approver").await;
    let command = server.dir.hostler(["console", "--json"]).env("HOSTLER_APPROVER_TOKEN", &ada.token);
    let session = sign_in(&server, &command.spawn().wait().await.json()).await;
    assert_eq!(session.get("/v1/whoami").await.ok()["name"], "ada");
    session.post("/console/links", json!({})).await.refused(403, "forbidden");
    session.post("/v1/tokens", json!({ "name": "spare", "role": "approver" })).await.refused(403, "forbidden");

    server.approver.delete("/v1/tokens/ada").await.ok();
    session.get("/v1/whoami").await.refused(401, "unauthorized");
}

#[tokio::test]
async fn a_client_token_makes_no_link() {
    server().await.client.post("/console/links", json!({})).await.refused(403, "forbidden");
}
