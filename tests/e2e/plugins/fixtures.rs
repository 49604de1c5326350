//! What these tests share: plugin files, load, and a look at processes.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use hostler::{Host, PluginTrial};
use hostler_tests::{Api, Value, binary_path, json, plugin_path};
use tokio::task::JoinHandle;

pub async fn trial(file: &Path) -> PluginTrial {
    Host::builder().worker_executable(binary_path()).try_plugin(file).await.unwrap()
}

/// A plugin's bytes, with text that it holds overwritten.
pub struct Patchable {
    bytes: Vec<u8>,
    offset: usize,
}

impl Patchable {
    pub fn new(name: &str, text: &str) -> Self {
        let bytes = fs::read(plugin_path(name)).unwrap();
        let offset = bytes.windows(text.len()).position(|window| window == text.as_bytes()).unwrap();
        Self { bytes, offset }
    }

    pub fn faulty() -> Self {
        Self::new("faulty", "FAULTY-LABEL=1...")
    }

    pub fn with(&self, text: &str) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        bytes[self.offset..][..text.len()].copy_from_slice(text.as_bytes());
        bytes
    }

    /// The faulty plugin with this version, or with a fault to commit on load.
    pub fn labelled(&self, label: &str) -> Vec<u8> {
        self.with(&format!("FAULTY-LABEL={label}."))
    }
}

/// Where crates outside the workspace are built. It is kept, since a first build takes a minute.
pub fn outside_target() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("outside")
}

/// Builds the plugin with its own copy of the first release's ABI, in its own profile.
pub fn frozen() -> PathBuf {
    let (tests, copy) = (Path::new(env!("CARGO_MANIFEST_DIR")), tempfile::tempdir().unwrap());
    succeed(Command::new("cp").arg("-R").arg(tests.join("plugins/frozen/.")).arg(copy.path()));
    // With the workspace's versions, everything is downloaded already.
    fs::copy(tests.join("../Cargo.lock"), copy.path().join("Cargo.lock")).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    succeed(
        cargo.args(["build", "--release", "--offline"]).env("CARGO_TARGET_DIR", outside_target()).current_dir(&copy),
    );
    outside_target().join("release/libhostler_provider_frozen.so")
}

/// Returns what it printed.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{command:?}\n{stdout}{}", String::from_utf8_lossy(&output.stderr));
    stdout
}

/// `None` once it is dead, whether or not anything has reaped it.
pub fn parent(pid: u32) -> Option<u32> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit(')').next()?.split_whitespace();
    fields.next().filter(|state| !matches!(*state, "Z" | "X"))?;
    fields.next()?.parse().ok()
}

pub fn descendants(ancestor: u32) -> Vec<u32> {
    let pids = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|pid| std::iter::successors(parent(*pid), |pid| parent(*pid)).any(|above| above == ancestor)).collect()
}

/// A request to the faulty plugin.
pub fn fault(objective: &str) -> Value {
    json!({ "capability": "agent.faulty", "objective": objective })
}

/// Clients that submit one run after another.
pub struct Load {
    stop: Arc<AtomicBool>,
    clients: Vec<JoinHandle<Vec<Value>>>,
}

impl Load {
    pub fn start(api: &Api, request: Value) -> Self {
        let stop = Arc::new(AtomicBool::new(false));
        let client = |_| {
            let (api, request, stop) = (api.clone(), request.clone(), stop.clone());
            tokio::spawn(async move {
                let mut runs = vec![api.submit_and_wait(request.clone()).await];
                while !stop.load(Ordering::Relaxed) {
                    runs.push(api.submit_and_wait(request.clone()).await);
                }
                runs
            })
        };
        Self { clients: (0..3).map(client).collect(), stop }
    }

    /// Asserts that every run completed, and gives them.
    pub async fn finish(self) -> Vec<Value> {
        self.stop.store(true, Ordering::Relaxed);
        let runs = futures_util::future::try_join_all(self.clients).await.unwrap().concat();
        runs.iter().for_each(|run| assert_eq!(run["status"], "completed", "{run:#}"));
        runs
    }
}
