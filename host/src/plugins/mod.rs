//! Providers, from files or linked in, and the processes that they run in.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use hostler_provider_api::{self as api, Definition, Entry, Manifest, RuntimeProvider};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{config::Isolation, model::words, secrets::Secrets};

/// Call this first in `main`, so that the host can start this executable again as a worker.
/// In a worker it never returns. `providers` are those that the program registers with its host.
pub fn enable_workers(_providers: impl IntoIterator<Item = Definition>) {
    todo!()
}

pub(crate) struct Options {
    /// The `plugins/` folder, which need not exist. `None` loads no files.
    pub dir: Option<PathBuf>,
    /// The state directory. It exists.
    pub state_dir: PathBuf,
    /// The embedding program's own providers.
    pub registered: Vec<Definition>,
    /// A `hostler` executable to start workers from, in place of this one.
    pub worker_executable: Option<PathBuf>,
    /// For what plugins print and log.
    pub secrets: Arc<Secrets>,
}

/// The providers on offer, as the folder changes.
pub(crate) struct Plugins {}

impl Plugins {
    pub(crate) fn new(_options: Options) -> Self {
        todo!()
    }

    /// Looks at the folder again. It is cheap when nothing has changed, and never waits for the
    /// inspection of a file: see [`Scan::unsettled`].
    pub(crate) async fn scan(&self) -> Scan {
        todo!()
    }

    /// Returns when a scan is worth repeating: an inspection has ended, or a file that was being
    /// written has had time to settle. Cancel-safe.
    pub(crate) async fn progressed(&self) {
        todo!()
    }

    /// Waits, for a bounded time, until every worker whose [`Started`] was dropped has exited, and
    /// kills the rest.
    pub(crate) async fn shutdown(&self) {
        todo!()
    }
}

#[derive(Clone, Default)]
pub(crate) struct Scan {
    /// The provider in effect for each type. An unchanged one is the same `Arc`.
    pub providers: BTreeMap<String, Arc<Provider>>,
    /// Sorted.
    pub plugins: Vec<PluginInfo>,
    /// A file is still being written or inspected. Until that ends, its last version is in effect.
    pub unsettled: bool,
}

/// The code for one `type`. Its staged copy is kept while anything holds this.
pub(crate) struct Provider {
    pub manifest: Manifest,
    /// The plugin file's hash; `None` for a provider that is linked in.
    pub sha256: Option<String>,
}

impl Provider {
    /// Makes an instance, within the entry's time-out. `None` is the default isolation.
    pub(crate) async fn start(self: &Arc<Self>, _entry: Entry, _isolation: Option<Isolation>) -> api::Result<Started> {
        todo!()
    }
}

/// A live instance of a provider. Dropping it calls `shutdown` and ends its worker, in the background.
///
/// A call on a worker that is known to be dead fails with `Unavailable`, since nothing heard it.
/// Calls and streams that its death cuts short fail with `Crashed`. Calls have no time-out of their own.
pub(crate) struct Started {
    pub provider: Arc<dyn RuntimeProvider>,
    pub isolation: Isolation,
    pub pid: Option<u32>,
}

impl Started {
    /// Returns why the worker died, or was killed for not answering. In-process, it never returns.
    pub(crate) fn died(&self) -> impl Future<Output = String> + Send + use<> {
        async { todo!() }
    }

    pub(crate) fn is_dead(&self) -> bool {
        todo!()
    }
}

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
