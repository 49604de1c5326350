//! Write a runtime provider for Hostler.

mod approval;
mod capability;
mod definition;
mod description;
mod entry;
mod error;
mod event;
#[doc(hidden)]
pub mod plugin;
mod provider;
mod run;
mod table;

pub use async_trait::async_trait;

pub use approval::{ApprovalRequest, Decision, Mutation, Proposal};
pub use capability::Capability;
pub use definition::{Definition, Manifest};
pub use description::{Description, Health, Limits, PROTOCOL_VERSION};
pub use entry::Entry;
pub use error::{Error, Result};
pub use event::{Event, EventKind, EventStream};
pub use provider::RuntimeProvider;
pub use run::{Attachment, Failure, RunRequest, RunState, RunStatus};
pub use table::{Outcome, Run, RunTable};
