//! Start-up waits for no runtime and no plugin, and a request only for those that matter to it.

use std::fs;

use hostler_tests::{Scratch, Server, column, json, plugin_path};

use super::{completed, fake, gateway::Gateway};

#[tokio::test]
async fn a_healthy_runtime_serves_beside_a_refusing_a_silent_and_an_unknown_one() {
    let (refusing, silent) = (Gateway::down(), Gateway::silent());
    let odd = json!({ "id": "odd", "type": "unheard-of" });
    let dir = Scratch::with_config(json!([silent.entry("silent"), refusing.entry("refusing"), odd, fake("healthy")]));
    let server = Server::launch(dir.serve()).await;
    for _ in 0..20 {
        completed(&server.client, json!({ "capability": "agent.echo" })).await;
    }
    server.client.runtime("refusing", "down").await;
    assert_eq!(column(&server.client.list("runtimes").await, "state"), ["up", "skipped", "down", "starting"]);

    let answer_at_last = async {
        completed(&server.client, json!({ "objective": "agent.echo" })).await;
        silent.script().capabilities = json!([{ "name": "late" }]);
        silent.script().is_silent = false;
    };
    tokio::join!(completed(&server.client, json!({ "capability": "late" })), answer_at_last);
}

#[tokio::test]
async fn the_wait_for_a_silent_runtime_ends_with_its_time_out() {
    let silent = Gateway::silent();
    let mut entry = silent.entry("silent");
    entry["timeoutMs"] = 500.into();
    let dir = Scratch::with_config(json!([entry, fake("healthy")]));
    let listed = dir.hostler(["agents", "--json"]).run().await.success().json();
    assert_eq!(
        (&listed["agents"][0]["runtimeId"], &listed["unavailable"][0]["runtimeId"]),
        (&json!("healthy"), &json!("silent"))
    );

    let server = Server::launch(dir.serve()).await;
    let said = server.client.post("/v1/runs", json!({ "capability": "x" })).await.refused(404, "capability_not_found");
    assert!(said.contains("\"silent\""), "{said}");
}

#[tokio::test]
async fn the_first_request_gets_the_plugins_that_were_there_at_start() {
    let dir = Scratch::with_config(json!([{ "type": "hello" }, fake("demo")]));
    dir.write("plugins/any-name.so", fs::read(plugin_path("hello")).unwrap());
    dir.plugin("fake");
    let server = Server::launch(dir.serve()).await;
    let first = async |capability| completed(&server.client, json!({ "capability": capability })).await;
    let (echo, _) = tokio::join!(
        async {
            first("agent.echo").await;
            server.client.runtime("demo", "up").await
        },
        first("agent.hello"),
    );
    assert!(echo["pluginSha256"].is_string(), "{echo:#}");
    assert!(!column(&server.client.list("notices").await, "id").contains(&"runtime_skipped"));
}

#[tokio::test]
async fn a_plugin_that_hangs_on_load_holds_up_only_the_entries_that_have_no_provider() {
    let dir = Scratch::with_config(json!([{ "type": "faulty" }, fake("demo")]));
    let mut bytes = fs::read(plugin_path("faulty")).unwrap();
    let (label, hanging) = (b"FAULTY-LABEL=1.", b"FAULTY-LABEL=load:block.");
    let at = bytes.windows(label.len()).position(|window| window == label).unwrap();
    bytes[at..at + hanging.len()].copy_from_slice(hanging);
    dir.write("plugins/hangs.so", bytes);

    let server = Server::launch(dir.serve()).await;
    completed(&server.client, json!({ "capability": "agent.echo" })).await;
    assert_eq!(column(&server.client.list("runtimes").await, "state"), ["up", "starting"]);
    server.client.runtime("faulty", "skipped").await;
    server.client.listed("notices", |notice| notice["id"] == "plugin_rejected").await;
}
