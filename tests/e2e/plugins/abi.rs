//! Providers as the host reaches them: through a real `.so`, in a worker and in-process.

use futures_util::TryStreamExt;
use hostler::Isolation;
use hostler_fake::behaviours::Create;
use hostler_provider_api::{Attachment, Entry, Error, Event, RunRequest};
use hostler_tests::plugin_path;
use serde_json::json;

use super::fixtures::{frozen, trial};

async fn fake(isolation: Isolation) -> impl Create {
    let trial = trial(&plugin_path("fake")).await;
    async move |entry| trial.start(entry, isolation).await.unwrap()
}

mod the_fake_in_a_worker {
    hostler_fake::behaviour_tests!(super::fake(hostler::Isolation::Process).await);
}

mod the_fake_in_process {
    hostler_fake::behaviour_tests!(super::fake(hostler::Isolation::InProcess).await);
}

#[tokio::test]
async fn a_plugin_of_the_first_release_runs_and_neither_side_minds_the_unknown() {
    let trial = trial(&frozen()).await;
    assert_eq!(trial.manifest().type_name, "frozen");
    for isolation in [Isolation::Process, Isolation::InProcess] {
        let old = trial.start(Entry::new("old"), isolation).await.unwrap();
        assert_eq!(old.describe().await.unwrap().runtime, "old");
        assert_eq!(old.discover_capabilities().await.unwrap()[0].name, "agent.frozen");

        let request = RunRequest::new("agent.frozen", "hello");
        let run_id = old.execute(request.clone()).await.unwrap().run_id;
        let events: Vec<Event> = old.subscribe(&run_id).await.unwrap().try_collect().await.unwrap();
        let result = json!({ "content": "hello", "hostSaid": { "code": "unsupported", "method": "from_the_future" } });
        assert_eq!(events, [Event::new("from_the_future").with("novelty", true), Event::completed(result.clone())]);
        assert_eq!(old.status(&run_id).await.unwrap().result, Some(result));

        let failure = old.execute(RunRequest::new("agent.frozen", "fail")).await;
        assert_eq!(failure, Err(Error::failed("a new kind of trouble")));
        assert_eq!(old.attach(Attachment::new(json!(1))).await, Err(Error::unsupported("attach")));
        assert_eq!((old.release(&run_id).await, old.target(&request).await), (Ok(()), Ok(None)));
    }
    trial.close().await;
}
