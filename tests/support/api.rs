use std::sync::Arc;

use reqwest::{Client, Method, RequestBuilder, redirect::Policy};
use rustls::{ClientConfig, RootCertStore, crypto::ring};
use serde_json::{Value, json};

use crate::{EventStream, Reply, wait::Patience};

/// A server's HTTP API, as one token's holder calls it.
///
/// [`get`](Self::get), [`post`](Self::post) and [`delete`](Self::delete) give any [`Reply`]. The
/// methods that are named after what they do expect success, and give the JSON.
#[derive(Debug, Clone)]
pub struct Api {
    http: Client,
    url: String,
    /// The bearer token; empty for none.
    pub token: String,
}

/// An id, or the JSON of the run or approval that has it.
pub trait Id: Sync {
    /// `field` is where such JSON holds it.
    fn id(&self, field: &str) -> &str;
}

impl Id for str {
    fn id(&self, _: &str) -> &str {
        self
    }
}

impl Id for String {
    fn id(&self, _: &str) -> &str {
        self
    }
}

impl Id for Value {
    fn id(&self, field: &str) -> &str {
        self.as_str().or(self[field].as_str()).unwrap_or_else(|| panic!("no {field} in {self}"))
    }
}

/// A client for plain HTTP on loopback.
pub fn http_client() -> Client {
    #[expect(deprecated, reason = "reqwest wants a TLS provider, though these clients speak no TLS")]
    let tls = ClientConfig::builder_with_provider(Arc::new(ring::default_provider()));
    let tls = tls.with_safe_default_protocol_versions().expect("TLS versions");
    let tls = tls.with_root_certificates(RootCertStore::empty()).with_no_client_auth();
    Client::builder().tls_backend_preconfigured(tls).no_proxy().redirect(Policy::none()).build().expect("a client")
}

impl Api {
    /// A client of the server at `url`.
    pub fn new(url: &str, token: &str) -> Self {
        Self { http: http_client(), url: url.to_owned(), token: token.to_owned() }
    }

    /// The same server, with another token.
    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.to_owned(), ..self.clone() }
    }

    /// A request to add headers or a raw body to, and give to [`Reply::to`] or [`EventStream::open`].
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url));
        if self.token.is_empty() { request } else { request.bearer_auth(&self.token) }
    }

    /// `GET path`.
    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path)).await
    }

    /// `POST path`.
    pub async fn post(&self, path: &str, body: Value) -> Reply {
        Reply::to(self.request(Method::POST, path).json(&body)).await
    }

    /// `DELETE path`.
    pub async fn delete(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::DELETE, path)).await
    }

    /// Opens a stream, such as `/v1/changes`.
    pub async fn stream(&self, path: &str) -> EventStream {
        EventStream::open(self.request(Method::GET, path)).await
    }

    /// The items of a list: `list("runs?status=failed")` is the `runs` of `GET /v1/runs?status=failed`.
    pub async fn list(&self, name_and_query: &str) -> Vec<Value> {
        let body = self.get(&format!("/v1/{name_and_query}")).await.ok();
        let name = name_and_query.split('?').next().unwrap_or_default();
        body[name].as_array().unwrap_or_else(|| panic!("no {name} in {body}")).clone()
    }

    /// Waits until an item of a [`list`](Self::list) fits, and gives it.
    pub async fn listed(&self, name_and_query: &str, fits: impl Fn(&Value) -> bool) -> Value {
        let mut patience = Patience::new(format_args!("that item of /v1/{name_and_query}"));
        loop {
            let items = self.list(name_and_query).await;
            match items.iter().find(|item| fits(item)) {
                Some(item) => return item.clone(),
                None => patience.pause(format!(" among {:#}", Value::from(items))).await,
            }
        }
    }

    /// Waits until a runtime is in `state`, and gives it.
    pub async fn runtime(&self, id: &str, state: &str) -> Value {
        self.listed("runtimes", |runtime| runtime["id"] == id && runtime["state"] == state).await
    }

    /// Waits until no runtime is `starting`.
    pub async fn settled(&self) {
        let mut patience = Patience::new("every runtime's first probe");
        while self.list("runtimes").await.iter().any(|runtime| runtime["state"] == "starting") {
            patience.pause(String::new()).await;
        }
    }

    /// Submits a run, and gives it as accepted.
    pub async fn submit(&self, request: Value) -> Value {
        self.post("/v1/runs", request).await.ok()
    }

    /// Submits a run, and gives it once it has ended or waits for approval.
    pub async fn submit_and_wait(&self, request: Value) -> Value {
        self.post("/v1/runs?wait=3600", request).await.ok()
    }

    /// A run as it is now.
    pub async fn run(&self, run: &(impl Id + ?Sized)) -> Value {
        self.get(&format!("/v1/runs/{}", run.id("runId"))).await.ok()
    }

    /// Waits until a run has ended, and gives it.
    pub async fn finished(&self, run: &(impl Id + ?Sized)) -> Value {
        self.run_when(run, "end", is_final).await
    }

    /// Waits until a run has this status, and gives it.
    pub async fn reaches(&self, run: &(impl Id + ?Sized), status: &str) -> Value {
        self.run_when(run, &format!("be {status}"), |run| run["status"] == status).await
    }

    /// Waits until a run needs a person, and gives its first pending approval.
    pub async fn pending_approval(&self, run: &(impl Id + ?Sized)) -> Value {
        let run = self.run_when(run, "ask for approval", |run| run["pendingApprovals"][0].is_object()).await;
        run["pendingApprovals"][0].clone()
    }

    async fn run_when(&self, run: &(impl Id + ?Sized), what: &str, fits: impl Fn(&Value) -> bool) -> Value {
        let mut patience = Patience::new(format_args!("the run to {what}"));
        loop {
            let run = self.run(run).await;
            if fits(&run) {
                return run;
            }
            assert!(!is_final(&run), "the run was to {what}, but it has ended: {run:#}");
            patience.pause(format!(": {run:#}")).await;
        }
    }

    /// Cancels a run, and gives it.
    pub async fn cancel(&self, run: &(impl Id + ?Sized)) -> Value {
        Reply::to(self.request(Method::POST, &format!("/v1/runs/{}/cancel", run.id("runId")))).await.ok()
    }

    /// A run's events as they come.
    pub async fn follow(&self, run: &(impl Id + ?Sized)) -> EventStream {
        self.stream(&format!("/v1/runs/{}/events", run.id("runId"))).await
    }

    /// All of a run's events, once it has ended.
    pub async fn events(&self, run: &(impl Id + ?Sized)) -> Vec<Value> {
        self.follow(run).await.rest().await
    }

    /// Sends any decision.
    pub async fn decide(&self, approval: &(impl Id + ?Sized), decision: Value) -> Reply {
        self.post(&format!("/v1/approvals/{}/decision", approval.id("approvalId")), decision).await
    }

    /// Says yes, and gives the approval.
    pub async fn approve(&self, approval: &(impl Id + ?Sized)) -> Value {
        self.decide(approval, json!({ "approved": true })).await.ok()
    }

    /// Says no, and gives the approval.
    pub async fn deny(&self, approval: &(impl Id + ?Sized)) -> Value {
        self.decide(approval, json!({ "approved": false })).await.ok()
    }
}

fn is_final(run: &Value) -> bool {
    matches!(run["status"].as_str(), Some("completed" | "failed" | "cancelled"))
}
