use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ApprovalState, RunStatus};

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
    #[non_exhaustive]
    Catalog,
    /// The reader fell behind and missed some changes, and should list afresh.
    #[non_exhaustive]
    Missed,
}
