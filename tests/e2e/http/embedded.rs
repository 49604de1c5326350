use std::time::Duration;

use hostler::{Host, Role, Storage};
use hostler_tests::{Api, in_time, json};
use tokio::net::TcpListener;

use super::{request, text};

#[tokio::test]
async fn an_embedding_program_serves_its_own_host_until_it_shuts_down() {
    let config = json!([{ "type": "fake", "isolation": "in-process" }]);
    let (host, approver) = Host::builder().config(config).storage(Storage::Memory).start_with_approver().await.unwrap();
    let (_, secret) = approver.create_token("planner", Role::Client).await.unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let api = Api::new(&format!("http://{}", listener.local_addr().unwrap()), &secret);
    let served = tokio::spawn(async move { approver.serve(listener).await });

    let run = api.submit_and_wait(request("agent.echo")).await;
    let seen = host.run(text(&run["runId"])).await.unwrap();
    assert_eq!(
        (seen.snapshot().content(), seen.snapshot().submitted_by.as_str()),
        (Some("completed hello"), "planner")
    );

    host.shutdown(Duration::ZERO).await;
    in_time("the server to stop", served).await.unwrap().unwrap();
}
