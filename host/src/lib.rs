//! A runtime router for AI agents: one dependable place between an orchestrator and the engines
//! that its agents run on.
//!
//! ```
//! use hostler::{Host, RunRequest, Storage};
//!
//! # #[tokio::main]
//! # async fn main() -> hostler::Result<()> {
//! let config = serde_json::json!([{ "id": "demo", "type": "fake" }]);
//! let host = Host::builder().config(config).storage(Storage::Memory).start().await?;
//!
//! let run = host.submit(RunRequest::capability("agent.echo").objective("hello")).await?;
//! let mut events = run.events();
//! while let Some(event) = events.next().await {
//!     println!("{}", event?.kind());
//! }
//! assert_eq!(run.finished().await?.content(), Some("completed hello"));
//! # Ok(())
//! # }
//! ```
//!
//! - [`HostBuilder`] takes a directory, whose `agent-runtimes.json` and `plugins/` it applies live,
//!   or the same as values.
//! - [`Host`] accepts runs and reads the [`Catalog`]. It cannot decide approvals, so an agent's tools may use it.
//! - [`Approver`] decides them. A mutating run's runtime hears nothing until then.
//! - [`enable_workers`] gives each runtime a process of its own, so that its crash costs only itself.
//! - [`provider`] is the contract for a provider of your own.

// What is public is promised: it is so on purpose, has a name that users can write, and can grow.
#![warn(unreachable_pub, unnameable_types, clippy::exhaustive_enums, clippy::exhaustive_structs)]

mod catalog;
#[cfg(feature = "cli")]
mod cli;
mod config;
mod digest;
mod environment;
mod host;
mod http_client;
mod journal;
mod json;
mod loopback;
mod model;
mod notices;
mod plugins;
pub mod readiness;
mod runs;
mod runtimes;
mod secrets;
#[cfg(feature = "server")]
mod server;
mod telemetry;
mod text;

/// What the targets in `fuzz/` check.
#[cfg(any(test, fuzzing))]
pub mod fuzz {
    pub use crate::{
        config::fuzz::{config, dotenv, variables},
        plugins::fuzz::frames,
        secrets::fuzz::redactor,
    };
}

#[cfg(doctest)]
#[doc = include_str!("../included/library.md")]
struct ExamplesInTheManual;

pub use hostler_provider_api as provider;

pub use catalog::{
    Agent, AgentCapability, AgentDescription, AgentHealth, AgentLimits, AgentList, AgentStatus, Catalog, Orchestration,
    RuntimeInfo, RuntimeList, RuntimeState, SkippedRuntime, UnavailableRuntime,
};
#[cfg(feature = "cli")]
pub use cli::command_line;
pub use config::{ConfigReport, Isolation};
pub use host::{Approver, Events, Host, HostBuilder, RunHandle};
pub use model::{
    Approval, ApprovalFilter, ApprovalOrigin, ApprovalPage, ApprovalState, Attempt, Candidate, Change, Decision,
    DecisionRecord, Error, ErrorCode, Event, Explanation, Finding, Grant, GrantRequest, Identity, Notice, PluginInfo,
    PluginSource, PluginState, Result, Role, Run, RunError, RunErrorCode, RunFilter, RunPage, RunRequest, RunStatus,
    Severity, Storage, Timestamp, Token, Usage,
};
pub use plugins::{PluginTrial, enable_workers};
pub use runs::TransferReport;
