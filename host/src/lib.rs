//! A runtime router for AI agents.

mod catalog;
#[cfg(feature = "cli")]
mod cli;
mod config;
mod digest;
mod error;
mod host;
mod http_client;
mod journal;
mod model;
mod notices;
mod plugins;
pub mod readiness;
mod runs;
mod runtimes;
mod secrets;
#[cfg(feature = "server")]
mod server;

pub use hostler_provider_api as provider;

#[cfg(feature = "cli")]
pub use cli::command_line;
pub use error::{Error, ErrorCode, Result};
pub use host::{Approver, Events, Host, HostBuilder, RunHandle, Storage};
pub use model::{
    Approval, ApprovalFilter, ApprovalOrigin, ApprovalPage, ApprovalState, Attempt, Candidate, Change, Decision,
    DecisionRecord, Event, Explanation, Finding, Grant, GrantRequest, Identity, Notice, Role, Run, RunError,
    RunErrorCode, RunFilter, RunPage, RunRequest, RunStatus, Severity, Timestamp, Token, Usage,
};

pub use catalog::{
    Agent, AgentCapability, AgentDescription, AgentHealth, AgentLimits, AgentList, AgentStatus, Catalog, Orchestration,
    RuntimeInfo, RuntimeList, RuntimeState, SkippedRuntime, UnavailableRuntime,
};

pub use config::{ConfigReport, Isolation};

#[doc(hidden)]
pub use plugins::Trial;
pub use plugins::{PluginInfo, PluginSource, PluginState, enable_workers};
