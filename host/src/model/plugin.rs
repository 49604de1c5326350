use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::words;

/// A plugin file or a bundled provider.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PluginInfo {
    /// The `type` that it provides, unless it was rejected before it said.
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    /// Its own version.
    pub version: Option<String>,
    /// Where it comes from.
    pub source: PluginSource,
    /// Its name in the plugins folder.
    pub file: Option<String>,
    /// The file's hash.
    pub sha256: Option<String>,
    /// Whether it is in effect.
    pub state: PluginState,
    /// Why it was rejected, and what to do.
    pub error: Option<String>,
}

words! {
    /// Where a provider comes from.
    pub enum PluginSource {
        /// It is linked into the program.
        Bundled = "bundled",
        /// It is a file in the plugins folder.
        File = "file",
    }
}

words! {
    /// Whether a plugin is in effect.
    pub enum PluginState {
        /// New instances of its type use it.
        Loaded = "loaded",
        /// Another plugin of the same type wins.
        Shadowed = "shadowed",
        /// It cannot be used.
        Rejected = "rejected",
    }
}
