use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A question for a person, which a run raises with [`Run::ask`](crate::Run::ask).
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ApprovalRequest {
    /// Names the request within its run. When empty, the run table makes one up.
    pub approval_id: String,
    /// Why the run asks.
    pub reason: String,
    /// What it would do.
    pub proposal: Proposal,
}

impl ApprovalRequest {
    /// Asks whether the run may make one change of this `kind`.
    pub fn new(kind: impl Into<String>, summary: impl Into<String>) -> Self {
        let summary = summary.into();
        Self::from(Proposal::new(&summary).with_mutation(Mutation::new(kind, summary)))
    }
}

/// Asks about a proposal of any number of changes. Its summary is the reason.
impl From<Proposal> for ApprovalRequest {
    fn from(proposal: Proposal) -> Self {
        Self { approval_id: String::new(), reason: proposal.summary.clone(), proposal }
    }
}

/// What a run would do if approved.
///
/// ```
/// use hostler_provider_api::{ApprovalRequest, Mutation, Proposal};
///
/// let proposal = Proposal::new("Release 1.2")
///     .with_mutation(Mutation::new("write", "Set the version").with("path", "Cargo.toml"))
///     .with_mutation(Mutation::new("publish", "Push the tag"))
///     .with("command", "git push --tags");
/// let request = ApprovalRequest::from(proposal);
///
/// let json = serde_json::json!(request.proposal);
/// assert_eq!(request.reason, "Release 1.2");
/// assert_eq!(json["command"], "git push --tags");
/// assert_eq!(json["mutations"][0]["path"], "Cargo.toml");
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Proposal {
    /// The whole of it, in a line.
    pub summary: String,
    /// Each change.
    pub mutations: Vec<Mutation>,
    /// Anything else for the approver to read, such as a `command` or a `diff`.
    #[serde(flatten)]
    pub details: Map<String, Value>,
}

impl Proposal {
    /// A proposal with no changes listed yet.
    pub fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), ..Self::default() }
    }

    /// Adds a change.
    #[must_use]
    pub fn with_mutation(mut self, mutation: Mutation) -> Self {
        self.mutations.push(mutation);
        self
    }

    /// Sets one of the [`details`](Self::details).
    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.details.insert(key.into(), value.into());
        self
    }
}

/// One change in a [`Proposal`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Mutation {
    /// Its kind, which standing grants match: a mutation class, `default`, or such as `tool:edit`.
    pub kind: String,
    /// The change, in a line.
    pub summary: String,
    /// Anything else for the approver to read.
    #[serde(flatten)]
    pub details: Map<String, Value>,
}

impl Mutation {
    /// A change of this kind.
    pub fn new(kind: impl Into<String>, summary: impl Into<String>) -> Self {
        Self { kind: kind.into(), summary: summary.into(), details: Map::new() }
    }

    /// Sets one of the [`details`](Self::details).
    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.details.insert(key.into(), value.into());
        self
    }
}

/// A person's answer to an [`ApprovalRequest`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Decision {
    /// The request that it answers.
    pub approval_id: String,
    /// Yes or no.
    pub approved: bool,
    /// The kinds of mutation approved.
    #[serde(default)]
    pub scope: Vec<String>,
    /// The person's reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// On a denial: only this action is refused, and the run may go on without it if it can.
    #[serde(default, rename = "continue")]
    pub continue_run: bool,
}

impl Decision {
    /// An answer with no scope or reason.
    pub fn new(approval_id: impl Into<String>, approved: bool) -> Self {
        Self { approval_id: approval_id.into(), approved, scope: Vec::new(), reason: None, continue_run: false }
    }
}
