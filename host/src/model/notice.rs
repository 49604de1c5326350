use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Timestamp;

/// Something that happened to the host, announced once.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Notice {
    /// Its kind, such as `runtime_unavailable`.
    pub id: String,
    /// What happened.
    pub message: String,
    /// When.
    pub at: Timestamp,
    /// The runtime concerned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime_id: Option<String>,
}
