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
        let mutations = vec![Mutation::new(kind, summary.clone())];
        Self {
            approval_id: String::new(),
            reason: summary.clone(),
            proposal: Proposal { summary, mutations, details: Map::new() },
        }
    }
}

/// What a run would do if approved.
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
