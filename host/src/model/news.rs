//! What the host says about its config, itself and its runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ApprovalState, RunStatus, Timestamp, words};

/// A problem with the config.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Finding {
    /// Its kind, such as `config_malformed`.
    pub id: String,
    /// How bad it is.
    pub severity: Severity,
    /// What is wrong, and where.
    pub message: String,
    /// What to do about it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// The runtime concerned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime_id: Option<String>,
}

impl Finding {
    pub(crate) fn error(id: &str, message: impl Into<String>) -> Self {
        Self { id: id.to_owned(), severity: Severity::Error, message: message.into(), hint: None, runtime_id: None }
    }

    pub(crate) fn warning(id: &str, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(id, message) }
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub(crate) fn about(self, runtime_id: impl Into<String>) -> Self {
        Self { runtime_id: Some(runtime_id.into()), ..self }
    }
}

words! {
    /// How bad a [`Finding`] is.
    pub enum Severity {
        /// Something is left out, or keeps its last good version, until this is fixed.
        Error = "error",
        /// It works, but perhaps not as meant.
        Warning = "warning",
    }
}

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

/// Word that something has changed. The thing itself is one call away.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are those of a run and an approval")]
pub enum Change {
    /// A run has a new status.
    #[non_exhaustive]
    Run { run_id: String, status: RunStatus, agent: String, submitted_by: String },
    /// An approval was raised or closed.
    #[non_exhaustive]
    Approval { approval_id: String, run_id: String, state: ApprovalState, submitted_by: String },
    /// The runtimes, their agents or the plugins have changed.
    Catalog,
    /// The reader fell behind and missed some changes, and should list afresh.
    Missed,
}
