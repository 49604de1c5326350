//! The provider's keys, and the offers that they come to.

use std::{collections::BTreeMap, path::PathBuf};

use hostler_process::{Keys, Offer, Offers, Program};
use hostler_provider_api::{Capability, Entry, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// An agent that speaks the Agent Client Protocol on stdio.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "acp", deny_unknown_fields)]
struct EntryKeys {
    #[serde(flatten)]
    program: Keys,
    /// Directories by name. A request's `workspace.name` picks one in place of `cwd`.
    workspaces: BTreeMap<String, PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct CapabilityKeys {
    #[serde(flatten)]
    program: Keys,
}

pub(crate) fn schema() -> Value {
    hostler_process::schema::<EntryKeys, CapabilityKeys>()
}

pub(crate) fn offers(entry: &Entry) -> Result<Offers<()>> {
    let keys: EntryKeys = entry.parse()?;
    // Such an agent can edit files without asking.
    let default = Capability::new("agent.code").with_mutation_class("write");
    Offers::new(entry, default, |capability| offer(entry, &keys, capability))
}

fn offer(entry: &Entry, keys: &EntryKeys, mut capability: Capability) -> Result<Offer<()>, String> {
    let own = CapabilityKeys::deserialize(&capability.settings).map_err(|error| error.to_string())?;
    let program = Program::new(entry, &own.program.or(&keys.program), &keys.workspaces)?;
    // The host never asks before a `plan`, and the protocol has no dry run.
    if capability.has_operation("plan") {
        capability.operations.retain(|operation| operation != "plan");
        if capability.operations.is_empty() {
            return Err("an ACP agent has no \"plan\" operation: remove \"operations\"".to_owned());
        }
    }
    Ok(Offer { capability, program, plan: None, settings: () })
}
