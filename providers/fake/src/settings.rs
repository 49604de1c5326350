//! The provider's keys.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

/// A runtime that does no work and always answers the same.
#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(title = "fake", deny_unknown_fields)]
pub(crate) struct Settings {
    /// When false, the runtime is down.
    pub available: bool,
    /// Makes every run, other than a `plan`, pause for approval.
    pub require_approval: bool,
    /// How long a run takes, in milliseconds.
    pub auto_complete_ms: u64,
    /// Returned as `result.planExpansionRequest`.
    pub proposal: Option<Value>,
    /// How many `agent_thinking` events each run emits.
    pub thoughts: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { available: true, require_approval: false, auto_complete_ms: 0, proposal: None, thoughts: 0 }
    }
}

pub(crate) fn schema() -> Value {
    let mut schema = schemars::schema_for!(Settings);
    schema.insert("$defs".to_owned(), json!({ "capability": { "type": "object", "additionalProperties": false } }));
    schema.into()
}
