//! The examples of `docs/catalog.md`.

use hostler_tests::{Server, Value, json};

use super::completed;

const PAGE: &str = include_str!("../../../docs/catalog.md");

#[tokio::test]
async fn the_examples_hold() {
    let blocks = PAGE.split("```json\n").skip(1).map(|rest| rest.split("```").next().unwrap().parse().unwrap());
    let [config, agent]: [Value; 2] = blocks.collect::<Vec<_>>().try_into().unwrap();
    let server = Server::start(config).await;
    let mut listed = server.client.listed("agents", |it| it["agentInstanceId"] == agent["agentInstanceId"]).await;
    listed["lastSeenAt"] = agent["lastSeenAt"].clone();
    assert_eq!(listed, agent);

    let rows: Vec<_> = PAGE.lines().filter(|line| line.starts_with("| `{")).collect();
    assert_eq!(rows.len(), 5);
    for row in rows {
        let [request, agent, operation] = row.split('`').skip(1).step_by(2).collect::<Vec<_>>()[..] else {
            panic!("{row}");
        };
        let run = completed(&server.client, request.parse().unwrap()).await;
        assert_eq!((&run["agent"], &run["operation"]), (&json!(agent), &json!(operation)), "{row}");
    }
}
