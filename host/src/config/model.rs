//! A resolved config.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use hostler_provider_api::{Entry, Limits};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

use crate::{Finding, model::words};

/// The config in effect, with what is wrong with it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Config {
    /// The entries that should have an instance, in the file's order.
    pub runtimes: Vec<Arc<RuntimeEntry>>,
    /// The entries that are left out.
    pub skipped: Vec<Skipped>,
    pub routes: BTreeMap<String, Route>,
    pub default_runtime: Option<String>,
    pub default_capability: Option<String>,
    pub rescan: Duration,
    pub retention: Duration,
    pub approval_webhook: Option<Url>,
    pub findings: Vec<Finding>,
    /// Every secret value in it.
    pub secrets: Vec<String>,
    pub sha256: String,
}

/// One valid, enabled entry.
#[derive(Debug, Clone)]
pub(crate) struct RuntimeEntry {
    /// What its provider gets, its id and declared capabilities included. `state_dir` is not set yet.
    pub provider: Entry,
    /// The manifest's spelling of its `type`.
    pub type_name: String,
    /// `GATEWAY_ENABLED` made it.
    pub implied: bool,
    /// Its declared flags could not be read, so every capability requires approval.
    pub flags_unknown: bool,
    pub isolation: Option<Isolation>,
    pub limits: Limits,
    pub run_timeout: Duration,
    pub approval_timeout: Duration,
    /// Request fields for runs that bring none: `workspace`, `model`, `language`, `mcp`, `systemPrompt`,
    /// `memoryScope` or `arguments`.
    pub defaults: Map<String, Value>,
    /// The same, but a request that sets one is refused.
    pub fixed: Map<String, Value>,
    pub requires: Vec<String>,
    pub cost: Option<f64>,
    pub quality: Option<f64>,
    /// The secret values in it.
    pub secrets: Vec<String>,
    /// A hash of all of the above. Equal hashes may share an instance, and an approval.
    pub sha256: String,
}

impl RuntimeEntry {
    pub(crate) fn id(&self) -> &str {
        &self.provider.id
    }
}

/// An entry with no instance.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Skipped {
    pub id: String,
    pub type_name: String,
    /// It says `enabled: false`, and is not skipped for a fault.
    pub disabled: bool,
    pub reason: String,
}

/// A role that several runtimes can fill.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Route {
    pub capability: String,
    pub primary: Option<String>,
    pub fallbacks: Vec<String>,
    pub policy: Option<Policy>,
    pub requires: Vec<String>,
    pub allow_degraded: bool,
    pub required: bool,
}

words! {
    /// How a route orders its runtimes.
    pub(crate) enum Policy {
        /// The primary alone.
        ManualOnly = "manual_only",
        /// Runtimes on this machine first.
        PreferLocal = "prefer_local",
        /// The lowest `cost` first.
        PreferLowCost = "prefer_low_cost",
        /// The highest `quality` first.
        PreferQuality = "prefer_quality",
        /// The shortest recent run time first.
        PreferSpeed = "prefer_speed",
    }
}

words! {
    /// Where a runtime's provider runs.
    pub enum Isolation {
        /// In a worker process of its own, so that a crash takes down nothing else.
        Process = "process",
        /// In the host's process.
        InProcess = "in-process",
    }
}
