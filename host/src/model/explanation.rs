use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Attempt;

/// Where a request would go, and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Explanation {
    /// The capability that it resolves to.
    pub capability: String,
    /// The operation that it resolves to.
    pub operation: String,
    /// How the candidates were found and ordered.
    pub reason: String,
    /// The agents that would be tried, in order.
    pub candidates: Vec<Candidate>,
    /// The runtimes that would not be tried.
    pub passed_over: Vec<Attempt>,
    /// Whether it would wait for a person, unless a grant answers.
    pub gated: bool,
    /// The kind of mutation that they would be asked about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mutation_kind: Option<String>,
}

/// An agent that a request could go to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Candidate {
    /// The agent.
    pub agent: String,
    /// Its runtime.
    pub runtime_id: String,
    /// What the order goes by: its state, load, cost, quality and recent run time.
    pub reason: String,
}
