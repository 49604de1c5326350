//! What the runtimes offer, and where a request goes. Nothing here does I/O.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use hostler_provider_api::{Capability, Description};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Attempt, Result, RunRequest,
    config::{Config, RuntimeEntry},
    model::words,
};

/// The runtimes and their agents at one instant. It never changes, and keeps no instance alive.
#[derive(Debug, Clone, Default)]
pub struct Catalog {
    pub(crate) config: Arc<Config>,
    /// One for each of the config's `runtimes`.
    pub(crate) runtimes: BTreeMap<String, Arc<RuntimeView>>,
}

/// One configured runtime, as last probed.
#[derive(Debug, Clone)]
pub(crate) struct RuntimeView {
    /// The entry of the instance that gets new runs.
    pub entry: Arc<RuntimeEntry>,
    /// A hash of that entry and its plugin file. An approval is bound to it.
    pub fingerprint: String,
    pub state: RuntimeState,
    /// It is down, and its offers are the last known ones.
    pub stale: bool,
    pub error: Option<String>,
    /// Its last good answer.
    pub description: Option<Description>,
    /// What is both declared and served, by name, with flags added up and at least one operation.
    pub offers: BTreeMap<String, Capability>,
    pub max_concurrency: u32,
    pub max_queued: u32,
}

words! {
    /// Where a runtime stands.
    pub enum RuntimeState {
        /// Its first probe is under way.
        Starting = "starting",
        /// It answers.
        Up = "up",
        /// Its last probe failed.
        Down = "down",
        /// Its entry has an error.
        Skipped = "skipped",
        /// Its entry says `enabled: false`.
        Disabled = "disabled",
    }
}

/// How busy a runtime is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Load {
    pub running: u32,
    pub queued: u32,
    /// A moving average of its recent runs' times.
    pub run_time: Option<Duration>,
}

pub(crate) enum Resolution {
    Ready(Plan),
    /// The answer depends on a runtime that is still on its first probe. Ask the next catalog.
    Wait,
}

/// Where a request goes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Plan {
    pub capability: String,
    pub operation: String,
    /// Runtime ids, best first. Each offers the capability and the operation. Empty only for a route
    /// whose runtimes were all passed over.
    pub candidates: Vec<String>,
    pub passed_over: Vec<Attempt>,
}

impl Catalog {
    pub(crate) fn resolve(&self, _request: &RunRequest, _load: &dyn Fn(&str) -> Load) -> Result<Resolution> {
        todo!()
    }

    /// The kind of mutation that a person has to approve first: that of the first of `candidates`
    /// on which the operation is gated. `None` if it is gated on none of them.
    pub(crate) fn gated_kind(&self, candidates: &[String], capability: &str, operation: &str) -> Option<&str> {
        let mut offers = candidates.iter().filter_map(|id| self.runtimes.get(id)?.offers.get(capability));
        let is_dry_run = |offer: &Capability| operation == "plan" && offer.has_operation("plan") && !offer.unconfirmed;
        offers.find(|offer| offer.is_mutating() && !is_dry_run(offer)).map(Capability::mutation_kind)
    }
}

pub(crate) fn agent_id(runtime_id: &str, capability: &str) -> String {
    format!("{runtime_id}::{capability}")
}
