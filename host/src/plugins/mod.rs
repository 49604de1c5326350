//! Providers, from files or linked in, and the processes that they run in.
//!
//! ```text
//! folder ─▶ admit (elf, stage, inspect) ─▶ Provider ─▶ Started ─▶ client ─▶ the ABI ─┬▶ library
//!                                                                                    └▶ worker ─▶ library
//! ```

mod admit;
mod answers;
mod client;
mod decode;
mod elf;
mod folder;
mod library;
mod log;
mod provider;
mod sighting;
mod stage;
mod trial;
mod worker;

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

use hostler_provider_api::Definition;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

pub use self::trial::PluginTrial;
#[cfg(any(test, fuzzing))]
pub(crate) use self::worker::fuzz;
pub(crate) use self::{
    client::{Client, Launch},
    provider::{Provider, Started},
};
use self::{
    folder::{Folder, Listed},
    worker::{Executable, Workers},
};
use crate::{PluginInfo, PluginSource, PluginState, secrets::Secrets};

/// How long an instance gets to shut down: a little more than `command` gives its children.
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(7);

/// The types that this executable can serve as a worker, once it has said that it can be one.
static OWN_WORKER_TYPES: OnceLock<Vec<String>> = OnceLock::new();

/// Call this first in `main`, so that the host can start this executable again as a worker.
/// In a worker it never returns. `providers` are those that the program registers with its host.
///
/// Workers are smallest when nothing has started a thread yet, so call it before making a tokio runtime.
pub fn enable_workers(providers: impl IntoIterator<Item = Definition>) {
    let providers: Vec<Definition> = providers.into_iter().collect();
    worker::become_one_if_asked(&providers);
    OWN_WORKER_TYPES.get_or_init(|| providers.iter().map(|own| own.manifest().type_name.clone()).collect());
}

fn bundled() -> Vec<Definition> {
    vec![
        hostler_acp::definition(),
        hostler_command::definition(),
        hostler_deepagents::definition(),
        hostler_fake::definition(),
    ]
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

/// What the providers of one host share.
struct Context {
    secrets: Arc<Secrets>,
    /// Where the workers for files and bundled providers come from.
    executable: Option<Executable>,
    workers: Workers,
    /// The instances that are shutting down.
    stopping: TaskTracker,
}

/// The providers on offer, as the folder changes.
pub(crate) struct Plugins {
    context: Arc<Context>,
    /// Of two with one type, the later wins.
    linked: Vec<Arc<Provider>>,
    folder: Arc<Folder>,
}

impl Plugins {
    pub(crate) fn new(options: Options) -> Self {
        let own_types = OWN_WORKER_TYPES.get();
        let named = options.worker_executable.map(Executable::Named);
        let context = Arc::new(Context {
            secrets: options.secrets,
            executable: named.or(own_types.map(|_| Executable::Own)),
            workers: Workers::default(),
            stopping: TaskTracker::new(),
        });
        let bundled = bundled().into_iter().map(|definition| (definition, context.executable.clone()));
        let registered = options.registered.into_iter().map(|definition| {
            let served = own_types.is_some_and(|types| types.contains(&definition.manifest().type_name));
            (definition, served.then_some(Executable::Own))
        });
        let linked = bundled
            .chain(registered)
            .map(|(definition, executable)| Arc::new(Provider::linked(context.clone(), definition, executable)))
            .collect();
        let folder = Arc::new(Folder::new(context.clone(), options.dir, &options.state_dir));
        Self { context, linked, folder }
    }

    /// Looks at the folder again. It is cheap when nothing has changed, and never waits for the
    /// inspection of a file: see [`Scan::unsettled`].
    pub(crate) async fn scan(&self) -> Scan {
        let (files, unsettled) = self.folder.scan().await;
        let linked = self.linked.iter().map(|provider| Listed::Usable { file: None, provider: provider.clone() });
        let mut scan = Scan { unsettled, ..Scan::default() };
        // From the last, since the last of a type wins.
        for listed in linked.chain(files).rev() {
            scan.add(listed);
        }
        scan.plugins.sort_by(|a, b| (&a.type_name, &a.file).cmp(&(&b.type_name, &b.file)));
        scan
    }

    /// Returns when a scan is worth repeating: an inspection has ended, or a file that was being
    /// written has had time to settle. Cancel-safe.
    pub(crate) async fn progressed(&self) {
        self.folder.progressed().await;
    }

    pub(crate) fn has_workers(&self) -> bool {
        self.context.executable.is_some()
    }

    /// Says whether any entry asks for `in-process`. In a program with no workers, only that lets
    /// files be loaded, since a file has to be loaded to tell its type.
    pub(crate) fn set_in_process_wanted(&self, wanted: bool) {
        self.folder.allow_loading_here(wanted);
    }

    /// Waits, for a bounded time, until every worker whose [`Started`] was dropped has exited, and
    /// kills the rest.
    pub(crate) async fn shutdown(&self) {
        self.folder.close();
        self.context.stopping.close();
        timeout(SHUTDOWN_LIMIT, self.context.stopping.wait()).await.ok();
        self.context.workers.kill_all().await;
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

impl Scan {
    fn add(&mut self, listed: Listed) {
        let info = match listed {
            Listed::Rejected { file, rejection } => PluginInfo {
                type_name: None,
                version: None,
                source: PluginSource::File,
                file: Some(file),
                sha256: rejection.sha256,
                state: PluginState::Rejected,
                error: Some(rejection.reason),
            },
            Listed::Usable { file, provider } => {
                let manifest = &provider.manifest;
                let shadowed = self.providers.keys().any(|taken| taken.eq_ignore_ascii_case(&manifest.type_name));
                if !shadowed {
                    self.providers.insert(manifest.type_name.clone(), provider.clone());
                }
                PluginInfo {
                    type_name: Some(manifest.type_name.clone()),
                    version: Some(manifest.version.clone()),
                    source: if file.is_some() { PluginSource::File } else { PluginSource::Bundled },
                    file,
                    sha256: provider.sha256.clone(),
                    state: if shadowed { PluginState::Shadowed } else { PluginState::Loaded },
                    error: None,
                }
            }
        };
        self.plugins.push(info);
    }
}
