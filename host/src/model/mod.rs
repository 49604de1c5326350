//! What callers send and get. Each type's JSON is the same through every door.

mod approval;
mod change;
mod error;
mod event;
mod explanation;
mod filter;
mod finding;
mod grant;
mod notice;
mod plugin;
mod request;
mod run;
mod storage;
mod timestamp;
mod token;
mod words;

pub use self::{
    approval::{Approval, ApprovalOrigin, ApprovalState, Decision, DecisionRecord},
    change::Change,
    error::{Error, ErrorCode, Result},
    event::Event,
    explanation::{Candidate, Explanation},
    filter::{ApprovalFilter, ApprovalPage, RunFilter, RunPage},
    finding::{Finding, Severity},
    grant::{Grant, GrantRequest},
    notice::Notice,
    plugin::{PluginInfo, PluginSource, PluginState},
    request::RunRequest,
    run::{Attempt, Run, RunError, RunErrorCode, RunStatus, Usage},
    storage::Storage,
    timestamp::Timestamp,
    token::{Identity, Role, Token},
};
pub(crate) use self::{token::check_name, words::words};

/// Ids are UUIDv7: they sort by time, and their tails are random enough to type in their place.
pub(crate) fn new_id() -> String {
    uuid::Uuid::now_v7().to_string()
}
