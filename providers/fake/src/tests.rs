use std::sync::Arc;

use hostler_provider_api::{Entry, Error, EventKind, RuntimeProvider};

use crate::behaviours::{Started, entry};

async fn linked(entry: Entry) -> Arc<dyn RuntimeProvider> {
    crate::definition().create(entry).unwrap()
}

crate::behaviour_tests!(linked);

#[tokio::test]
async fn every_thought_arrives_though_the_table_holds_fewer() {
    let events = Started::echo(&linked(entry().with("thoughts", 20_000)).await, "think").await.events().await;
    assert_eq!(events.iter().filter(|event| event.kind == EventKind::AgentThinking).count(), 20_000);
}

#[tokio::test(start_paused = true)]
async fn a_run_takes_the_configured_time() {
    let start = tokio::time::Instant::now();
    Started::echo(&linked(entry().with("autoCompleteMs", 1500)).await, "wait").await.events().await;
    assert_eq!(start.elapsed().as_millis(), 1500);
}

#[test]
fn a_key_of_the_wrong_type_is_a_config_error() {
    let created = crate::definition().create(entry().with("thoughts", "many"));
    assert!(matches!(created, Err(Error::InvalidConfig { .. })));
}
