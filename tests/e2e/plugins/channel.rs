//! Flow control and limits between the host and a plugin, in both isolation modes.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, TryStreamExt, future::join_all};
use hostler::Isolation;
use hostler_provider_api::{Entry, Error, Event, EventKind, EventStream, RunRequest, RuntimeProvider};
use hostler_tests::plugin_path;
use tokio::time::timeout;

use super::fixtures::trial;

type Faulty = Arc<dyn RuntimeProvider>;

async fn check(test: impl AsyncFn(Faulty)) {
    let trial = trial(&plugin_path("faulty")).await;
    for isolation in [Isolation::Process, Isolation::InProcess] {
        let mut entry = Entry::new("faulty");
        entry.timeout_ms = 60_000;
        let faulty = trial.start(entry, isolation).await.unwrap();
        timeout(Duration::from_secs(120), test(faulty.clone())).await.unwrap();
        assert_eq!(end(&faulty, "still there?").await.unwrap().kind, EventKind::RunCompleted);
    }
    trial.close().await;
}

async fn events(faulty: &Faulty, objective: &str) -> Result<EventStream, Error> {
    faulty.subscribe(&faulty.execute(RunRequest::new("agent.faulty", objective)).await?.run_id).await
}

async fn end(faulty: &Faulty, objective: &str) -> Result<Event, Error> {
    events(faulty, objective).await?.try_fold(Event::new("none"), async |_, event| Ok(event)).await
}

#[tokio::test]
async fn floods_that_nobody_reads_stall_no_other_stream_and_lose_nothing() {
    check(async |faulty| {
        let unread = join_all((0..5).map(|_| events(&faulty, "flood"))).await;
        assert_eq!(end(&faulty, "flood 20000").await.unwrap().kind, EventKind::RunCompleted);

        let late = unread.into_iter().next().unwrap().unwrap();
        let thoughts: Vec<Event> = late.skip(2).take(20_000).try_collect().await.unwrap();
        assert!(thoughts.into_iter().eq((0..20_000).map(|number| Event::thinking(number.to_string()))));
    })
    .await;
}

#[tokio::test]
async fn a_result_beyond_what_the_host_keeps_arrives_whole() {
    check(async |faulty| {
        let last = end(&faulty, "large 20").await.unwrap();
        assert_eq!(last.fields["result"]["content"].as_str().unwrap().len(), 20 << 20);
    })
    .await;
}

#[tokio::test]
async fn a_plugin_that_will_not_wait_loses_that_stream() {
    check(async |faulty| {
        let mut flood = events(&faulty, "ignore-wait").await.unwrap();
        // Reading more slowly than it sends.
        let error = loop {
            match flood.next().await.unwrap() {
                Ok(_) => tokio::time::sleep(Duration::from_millis(1)).await,
                Err(error) => break error,
            }
        };
        assert_eq!(error, Error::crashed("the provider kept sending events after it was asked to wait"));
    })
    .await;
}

#[tokio::test]
async fn a_panic_or_a_broken_answer_fails_that_call_alone() {
    check(async |faulty| {
        for (objective, reason) in [
            ("execute:panic", "the provider panicked: as requested"),
            ("broken-reply", "the provider answered with broken JSON"),
            ("broken-event", "the provider answered with broken JSON"),
            ("no-reply", "the provider dropped a call without answering"),
        ] {
            let error = end(&faulty, objective).await.unwrap_err();
            assert!(matches!(error, Error::Crashed { .. }) && error.to_string().contains(reason), "{error}");
        }
    })
    .await;
}
