use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process,
    sync::Arc,
};

use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use crate::{Command, plugin_path};

/// A directory for `hostler` to serve. Clones name the same one, and it goes with the last.
#[derive(Debug, Clone)]
pub struct Scratch {
    /// Holds the directory, and beside it what the host should not see: `HOME`, logs and drafts.
    root: Arc<TempDir>,
    path: PathBuf,
}

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}

impl Scratch {
    /// An empty one.
    pub fn new() -> Self {
        let root = TempDir::with_prefix("hostler-test-").expect("a temporary directory");
        let path = root.path().canonicalize().expect("its real path").join("dir");
        for dir in [&path, &path.with_file_name("home")] {
            fs::create_dir(dir).expect("a scratch directory");
        }
        Self { root: Arc::new(root), path }
    }

    /// One with this `agent-runtimes.json`.
    pub fn with_config(config: Value) -> Self {
        let dir = Self::new();
        dir.config(config);
        dir
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A path inside it.
    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path.join(name)
    }

    /// Saves `agent-runtimes.json`.
    pub fn config(&self, config: Value) {
        self.write("agent-runtimes.json", format!("{config:#}\n"));
    }

    /// Saves `.env`.
    pub fn dotenv(&self, text: &str) {
        self.write(".env", text);
    }

    /// Puts a copy of [`plugin_path(name)`](plugin_path) in `plugins/`, and gives its path.
    pub fn plugin(&self, name: &str) -> PathBuf {
        let built = plugin_path(name);
        let file_name = built.file_name().expect("a file's name");
        self.write(Path::new("plugins").join(file_name), fs::read(&built).expect("a plugin's bytes"))
    }

    /// Saves a file by a rename, so that nobody reads half of it, and gives its path.
    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(name);
        fs::create_dir_all(path.parent().expect("a parent")).expect("the file's directory");
        let draft = self.file_beside();
        fs::write(&draft, contents).expect("a draft");
        draft.persist(&path).expect("a rename");
        path
    }

    /// Saves an executable `sh` script, and gives its path.
    pub fn script(&self, name: impl AsRef<Path>, body: &str) -> PathBuf {
        let path = self.write(name, "");
        // A child writes it. Were it open here when another test forks, running it would fail with ETXTBSY.
        let write = r#"rm "$0" && printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod +x "$0""#;
        let status = process::Command::new("sh").args(["-c", write]).arg(&path).arg(body).status();
        assert!(status.expect("sh").success(), "cannot write {}", path.display());
        path
    }

    /// A file's text; empty if there is no such file yet.
    pub fn read(&self, name: impl AsRef<Path>) -> String {
        read_lossy(&self.join(name))
    }

    /// `hostler ARGS`, to run in this directory.
    pub fn hostler(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        Command::new(self.clone()).args(args)
    }

    /// `hostler serve` on a free port, to add flags or variables to and give to [`Server::launch`](crate::Server::launch).
    pub fn serve(&self) -> Command {
        self.hostler(["serve", "--listen", "127.0.0.1:0", "--json"])
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.path.with_file_name("home")
    }

    pub(crate) fn file_beside(&self) -> NamedTempFile {
        NamedTempFile::new_in(self.root.path()).expect("a temporary file")
    }
}

pub(crate) fn read_lossy(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}
