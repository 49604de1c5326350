//! `POST /runs`: what it says, that it is sent once, and whether a failure may have started the run.

use faulty_gateway::{Fault, Generation};
use hostler_provider_api::{Error, RunRequest, RunStatus};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn the_request_arrives_whole_with_exact_names() {
    let (gateway, provider) = pair(Generation::Early, &[]);
    let mut body = json!({
        "capability": "agent.research", "operation": "plan", "objective": " $(it) ", "arguments": {"a": [1]},
        "workspace": {"name": "w"}, "model": {"apiKey": "k"}, "language": "fr", "mcp": [{}], "systemPrompt": "s",
        "memoryScope": "m",
    });
    let expected = body.clone();
    let traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    body["capability"] = json!(" agent.research ");
    let mut request: RunRequest = serde_json::from_value(body).unwrap();
    (request.run_id, request.hops, request.traceparent) = ("the host's".into(), 2, Some(traceparent.into()));
    provider.execute(request).await.unwrap();

    let call = &gateway.calls("/runs")[0];
    assert_eq!(call.body, expected);
    assert_eq!([&call.headers["traceparent"], &call.headers["hostler-hops"]], [traceparent, "2"]);
}

#[tokio::test]
async fn a_run_gives_its_events_and_the_gateways_result() {
    for generation in BOTH {
        let (_gateway, provider) = pair(generation, &[]);
        let mut run = Watched::start(&provider, review("it")).await;
        run.until("run_completed").await;
        assert_eq!(run.kinds(), WHOLE_RUN);
        assert_eq!(json!(run.seen[2]), json!({"type": "tool_finished", "tool": "ls", "resultSummary": "é€😀"}));
        let state = provider.status(&run.id).await.unwrap();
        let result = json!({"status": "completed", "content": "completed it"});
        assert_eq!((state.status, state.result), (RunStatus::Completed, Some(result)));
    }
}

#[tokio::test]
async fn a_failed_run_has_the_gateways_own_reason() {
    for faults in [&[][..], &[Fault::Omits("run_failed")]] {
        let (gateway, provider) = pair(Generation::Current, faults);
        let mut run = Watched::start(&provider, review("hold")).await;
        gateway.fail(&gateway.newest_run(), "no model");
        assert_eq!(run.failure().await, "run_failed: no model");
    }
}

#[tokio::test]
async fn only_a_run_that_was_certainly_not_taken_counts_as_not_started() {
    let (mut gateway, provider) = pair(Generation::Current, &[]);
    let faults =
        [Fault::HangsUpOnPost, Fault::FailsAfterPost, Fault::ProxyPage(403), Fault::ProxyPage(200), Fault::Redirects];
    for (sent, fault) in (1..).zip(faults) {
        gateway.misbehave([fault]);
        let error = provider.execute(review("it")).await.unwrap_err();
        assert!(!error.is_not_started(), "{fault:?}: {error}");
        assert_eq!(gateway.calls("/runs").len(), sent, "{fault:?}");
    }
    gateway.misbehave([Fault::NeverAnswers]);
    assert!(!create(impatient(&gateway)).execute(review("it")).await.unwrap_err().is_not_started());

    gateway.misbehave([]);
    let refusal = provider.execute(RunRequest::new("agent.other", "it")).await.unwrap_err();
    assert!(matches!(refusal, Error::Refused { .. }));
    assert_says(refusal, "no such capability here");
    gateway.go_away();
    assert!(matches!(provider.execute(review("it")).await, Err(Error::Unavailable { .. })));
}

#[tokio::test]
async fn a_follow_up_is_refused_rather_than_started_afresh() {
    let (gateway, provider) = pair(Generation::Current, &[]);
    let mut request = review("it");
    request.session = Some(json!("earlier"));
    assert!(matches!(provider.execute(request).await, Err(Error::Refused { .. })));
    assert!(gateway.calls("").is_empty());
}
