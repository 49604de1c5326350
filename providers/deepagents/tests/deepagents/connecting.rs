//! The entry, discovery, and what lies between the two sides.

use faulty_gateway::{Fault, Gateway, Generation, Options};
use hostler_provider_api::{Capability, Entry, Error, Health};
use serde_json::{Value, json};

use crate::support::*;

async fn why_down(entry: Entry) -> String {
    let description = create(entry).describe().await.expect("describe reports rather than fails");
    assert_eq!(description.health, Health::Unavailable);
    description.error.expect("a reason")
}

async fn assert_runs(entry: Entry) {
    let mut run = Watched::start(&create(entry), review("it")).await;
    assert_eq!(run.until("run_completed").await.fields["result"]["content"], "completed it");
}

#[tokio::test]
async fn a_wrong_entry_is_refused_by_its_key_and_without_its_secrets() {
    let check = |key: &str, value: Value, says: &str| {
        let Err(error) = hostler_deepagents::definition().create(Entry::new("deep").with(key, value)) else {
            panic!("{key} passed");
        };
        assert!(matches!(error, Error::InvalidConfig { .. }) && !error.to_string().contains("hush"), "{error}");
        assert_says(error, says);
    };
    check("endpoint", json!("localhost:1"), "endpoint: it must start with http://");
    check("endpoint", json!("http://me:hush@"), "endpoint: ");
    check("headers", json!({"a b": "hush"}), "not a header's name");
    check("headers", json!({"A": "hush\r\nB: c"}), "line break");
    check("headers", json!({"A": "hush", "a": "hush"}), "twice");
    check("headers", json!({"Content-Length": "1"}), "remove it");
    check("caFile", json!("missing.pem"), "caFile: ./missing.pem");
    check("caFile", json!("Cargo.toml"), "no certificate");
    check("giveUpMs", json!(0), "at least 1");
}

#[tokio::test]
async fn the_constructor_and_target_contact_nothing_and_show_no_credential() {
    let gateway = Gateway::start(Generation::Current);
    let endpoint = format!("http://me:hush@localhost:{}/a/?key=hush", gateway.port());
    let target = create(Entry::new("deep").with("endpoint", endpoint)).target(&review("it")).await.unwrap();
    assert_eq!(target, Some(format!("{}/a", gateway.endpoint())));
    assert!(gateway.calls("").is_empty());
}

#[tokio::test]
async fn a_healthy_gateway_is_local_shared_and_keeps_its_flags() {
    let (_gateway, provider) = pair(Generation::Current, &[]);
    let described = provider.describe().await.unwrap();
    assert_eq!(
        (described.health, described.version.as_str(), described.local, described.shared),
        (Health::Available, "1.2.3", Some(true), true)
    );
    let research = Capability::new("agent.research").with_operations(["run", "plan"]).with_mutation_class("ingest");
    assert_eq!(provider.discover_capabilities().await.unwrap(), [Capability::new("agent.review"), research]);
}

#[tokio::test]
async fn without_a_list_the_declared_capabilities_are_served_unconfirmed() {
    let (gateway, _) = pair(Generation::Early, &[Fault::ListsNothing]);
    let mut declared = Capability::new("agent.mine").with_mutation_class("write");
    let served = create(entry(&gateway).with_capability(declared.clone())).discover_capabilities().await.unwrap();
    declared.unconfirmed = true;
    assert_eq!(served, [declared]);
}

#[tokio::test]
async fn a_gateway_that_is_down_says_why() {
    let mut gateway = Gateway::start(Generation::Current);
    for (fault, says) in [
        (Fault::Unhealthy, "not healthy"),
        (Fault::ProxyPage(502), "502 Bad Gateway with an HTML page"),
        (Fault::ProxyPage(200), "an HTML page"),
        (Fault::Redirects, "redirects are not followed"),
        (Fault::EndlessReply, "more than 8 MiB"),
    ] {
        gateway.misbehave([fault]);
        assert_says(why_down(entry(&gateway)).await, says);
    }
    assert_eq!(gateway.calls("/health").len(), 5);

    gateway.misbehave([Fault::NeverAnswers]);
    assert_says(why_down(impatient(&gateway)).await, "timeoutMs");
    gateway.go_away();
    assert_says(why_down(entry(&gateway)).await, "cannot be reached");
    assert!(matches!(create(entry(&gateway)).discover_capabilities().await, Err(Error::Unavailable { .. })));
}

#[tokio::test]
async fn every_call_has_the_token_and_the_path_prefix() {
    let gateway = Gateway::with(Options { token: Some("t0ken"), prefix: "/a/b", ..Options::default() });
    assert_says(why_down(entry(&gateway)).await, "who are you?; check GATEWAY_AUTH_TOKEN");

    let entry = entry(&gateway).with("endpoint", format!("{}/", gateway.endpoint()));
    let provider = create(entry.with("headers", json!({"authorization": "Bearer t0ken"})));
    let mut run = Watched::start(&provider, research("hold")).await;
    let question = run.until("approval_required").await;
    run.decide(&question, true).await.unwrap();
    provider.cancel(&run.id).await.unwrap();
    assert_eq!(gateway.status(&gateway.newest_run()), "cancelled");
}

#[tokio::test]
async fn https_needs_a_trusted_certificate_for_the_name() {
    let gateway = Gateway::with(Options { tls: true, ..Options::default() });
    assert_says(why_down(entry(&gateway)).await, "caFile");

    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("ca.pem"), gateway.certificate()).unwrap();
    let mut trusting = entry(&gateway).with("caFile", "ca.pem");
    trusting.config_dir = dir.path().into();
    assert_runs(trusting.clone()).await;
    let by_address = trusting.with("endpoint", format!("https://127.0.0.1:{}", gateway.port()));
    assert_says(why_down(by_address).await, "not valid for name");
    assert!(rustls::crypto::CryptoProvider::get_default().is_none());
}

#[tokio::test]
#[ignore = "needs ::1, which many containers lack"]
async fn localhost_finds_a_gateway_on_the_ipv6_loopback() {
    assert_runs(entry(&Gateway::with(Options { ipv6: true, ..Options::default() }))).await;
}
