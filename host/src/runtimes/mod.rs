//! Keeps the instances and the catalog in step with the files: watch, reconcile, probe, supervise.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    sync::Arc,
};

use tokio::sync::watch;

use crate::{
    catalog::Catalog,
    config::RuntimeEntry,
    notices::Notices,
    plugins::{Plugins, Started},
    secrets::Secrets,
};

/// Where the config comes from.
#[derive(Clone)]
pub(crate) struct Sources {
    pub config: ConfigSource,
    /// `None` reads no `.env`.
    pub dotenv: Option<PathBuf>,
    pub env: BTreeMap<String, String>,
    /// Watched only: `Plugins` reads it.
    pub plugins_dir: Option<PathBuf>,
    /// It exists. Each runtime's own directory is below it.
    pub state_dir: PathBuf,
}

#[derive(Clone)]
pub(crate) enum ConfigSource {
    /// An absolute path, which need not exist.
    File(PathBuf),
    /// An embedding program's value, and the directory that its relative paths start from.
    Value { json: serde_json::Value, dir: PathBuf },
}

/// The catalog, and the instances that new runs get. Hold it briefly: it keeps them from draining.
#[derive(Default)]
pub(crate) struct Snapshot {
    pub catalog: Arc<Catalog>,
    /// Each has the entry and fingerprint of its view in the catalog. A runtime whose provider is
    /// starting, or could not be started, has none.
    pub instances: HashMap<String, Arc<Instance>>,
}

/// One live version of a runtime. It stops when the last run lets go of it.
pub(crate) struct Instance {
    pub entry: Arc<RuntimeEntry>,
    pub started: Started,
}

pub(crate) struct Runtimes {}

impl Runtimes {
    /// Returns once the config is read and a snapshot has every entry as `starting`. It waits for no runtime.
    pub(crate) async fn start(
        _sources: Sources,
        _plugins: Plugins,
        _secrets: Arc<Secrets>,
        _notices: Arc<Notices>,
    ) -> Self {
        todo!()
    }

    /// Takes no lock.
    pub(crate) fn snapshot(&self) -> Arc<Snapshot> {
        todo!()
    }

    /// Changes each time that a new snapshot is published.
    pub(crate) fn published(&self) -> watch::Receiver<()> {
        todo!()
    }

    /// Waits until no runtime is on its first probe and no plugin on its first inspection.
    pub(crate) async fn settled(&self) {
        todo!()
    }

    /// Reads the files now, and returns once a snapshot reflects them.
    pub(crate) async fn reload(&self) {
        todo!()
    }

    /// Replaces a [`ConfigSource::Value`], as [`reload`](Self::reload) does for a file.
    pub(crate) async fn set_config(&self, _json: serde_json::Value) {
        todo!()
    }

    /// A run found the runtime unavailable: probe it without waiting for the next rescan.
    pub(crate) fn suspect(&self, _runtime_id: &str) {
        todo!()
    }

    /// Stops watching, lets go of every instance, and waits for the workers to exit.
    pub(crate) async fn shutdown(&self) {
        todo!()
    }
}
