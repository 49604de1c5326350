//! Text to entries and findings. Nothing here does I/O.

mod model;

use std::{collections::BTreeMap, path::PathBuf};

use hostler_provider_api::Manifest;

pub use self::model::Isolation;
pub(crate) use self::model::{Config, Policy, Route, RuntimeEntry, Skipped};

/// What was found at a file's path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum FileContent {
    Missing,
    /// Why it cannot be read.
    Unreadable(String),
    Bytes(Vec<u8>),
}

/// Everything that a config is made from.
pub(crate) struct Inputs<'a> {
    /// The file's name in messages.
    pub file_name: &'a str,
    /// Where the file's relative paths start. Absolute.
    pub config_dir: PathBuf,
    pub file: &'a FileContent,
    pub dotenv: &'a FileContent,
    /// The process's variables, which beat those of `.env`.
    pub env: &'a BTreeMap<String, String>,
    /// The providers that can be used, by type.
    pub manifests: &'a BTreeMap<String, &'a Manifest>,
}

/// Resolves the config. What has become invalid keeps its version from `previous`.
pub(crate) fn resolve(_inputs: &Inputs<'_>, _previous: Option<&Config>) -> Config {
    todo!()
}
