//! The options that every command takes, and the host that they lead to.

use std::{
    env,
    path::{self, Path, PathBuf},
    time::Duration,
};

use clap::Args;
use parking_lot::Mutex;
use serde_json::json;

use super::{
    Failure, Result,
    client::{Address, Client, Server},
    terminal::format::shell_word,
};
use crate::{Approver, Host, HostBuilder, Identity, Role, Storage, digest};

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub(super) struct Context {
    /// The directory with agent-runtimes.json, .env, plugins/ and .hostler/ [default: .] [env: HOSTLER_DIR]
    #[arg(long, global = true, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Print the HTTP route's reply, as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Use this server, not the directory's [env: HOSTLER_URL]
    #[arg(long, global = true, value_name = "URL")]
    url: Option<String>,
    /// Read this file in place of agent-runtimes.json
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Load plugins from here in place of plugins/
    #[arg(long, global = true, value_name = "DIR")]
    plugins: Option<PathBuf>,
    /// Keep the journal and tokens here in place of .hostler/
    #[arg(long, global = true, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Keep the journal in this PostgreSQL database; put a URL with a password in the variable [env: HOSTLER_DATABASE_URL]
    #[arg(long, global = true, value_name = "URL")]
    database: Option<String>,

    #[arg(skip)]
    own_host: Mutex<Option<Host>>,
}

/// How much of a host a command has to start when there is no server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Needs {
    /// The journal, to read. Where there is none, none is made.
    History,
    /// The journal, to write, and no runtime.
    Journal,
    /// The plugins, inspected, and no runtime.
    Plugins,
    /// Every runtime, probed. Where there is no journal, none is made.
    Catalog,
    /// All that a run takes.
    Everything,
}

impl Context {
    /// The server at `--url`, else the one that serves the directory, else a host of the command's own.
    pub(super) async fn connect(&self, needs: Needs) -> Result<Client> {
        match self.server()? {
            Some(client) => Ok(client),
            None => Client::in_process(self.start_own_host(needs).await?),
        }
    }

    /// The server that the options lead to, if any.
    pub(super) fn server(&self) -> Result<Option<Client>> {
        let state_dir = self.state_dir();
        if let Some(url) = self.url.clone().or_else(|| variable("HOSTLER_URL")) {
            return Ok(Some(Client::remote(Server::at(&url, state_dir)?)));
        }
        self.check_dir()?;
        let config_file = self.config.is_some().then(|| identity(&self.config_file()));
        let plugins_dir = self.plugins.is_some().then(|| identity(&self.plugins_dir()));
        let database = self.database().map(digest::of_bytes);
        // A server that reads other files, or another journal, would make these options mean nothing.
        let is_wanted = move |address: &Address| {
            config_file.as_ref().is_none_or(|file| *file == address.config_file)
                && plugins_dir.as_ref().is_none_or(|dir| *dir == address.plugins_dir)
                && (database.is_none() || database == address.database)
        };
        Ok(Server::of_directory(state_dir, is_wanted)?.map(Client::remote))
    }

    /// Starts a host that takes up no run but the command's own. It is stopped when the command ends.
    pub(super) async fn start_own_host(&self, needs: Needs) -> Result<(Host, Approver)> {
        self.stop_own_host().await;
        let without_runtimes = || Host::builder().config(json!([])).env([("", ""); 0]);
        let builder = match needs {
            Needs::History | Needs::Journal => without_runtimes(),
            Needs::Plugins => without_runtimes().plugins_dir(self.plugins_dir()),
            Needs::Catalog | Needs::Everything => self.with_files(Host::builder())?,
        };
        let makes_journal = matches!(needs, Needs::Journal | Needs::Everything);
        let builder = if makes_journal || self.has_journal() {
            self.with_journal(builder)?
        } else {
            builder.storage(Storage::Memory)
        };
        let (host, approver) = builder.own_runs_only().start_with_approver().await?;
        *self.own_host.lock() = Some(host.clone());
        if matches!(needs, Needs::Plugins | Needs::Catalog) {
            host.ready().await;
        }
        Ok((host, approver))
    }

    /// A host of the command's own even where a server runs, for a `command` that works with local files.
    pub(super) async fn start_local_host(&self, command: &str) -> Result<(Host, Approver)> {
        if self.url.is_some() || variable("HOSTLER_URL").is_some() {
            let hint = "Run it on the server's machine, with --dir and without --url or HOSTLER_URL.";
            return Err(Failure::invalid(format_args!("`{command}` cannot run through a server"), hint));
        }
        let (_, approver) = self.start_own_host(Needs::Everything).await?;
        // Its runs are submitted in the same name as those of `hostler run`.
        Ok((approver.host_for(Identity::new(Role::Client.as_str(), Role::Client)), approver))
    }

    pub(super) async fn stop_own_host(&self) {
        let host = self.own_host.lock().take();
        if let Some(host) = host {
            host.shutdown(Duration::ZERO).await;
        }
    }

    /// A whole host, as the options describe it.
    pub(super) fn builder(&self) -> Result<HostBuilder> {
        self.with_journal(self.with_files(Host::builder())?)
    }

    fn with_files(&self, builder: HostBuilder) -> Result<HostBuilder> {
        self.check_dir()?;
        Ok(builder.dir(self.dir()).config_file(self.config_file()).plugins_dir(self.plugins_dir()))
    }

    fn with_journal(&self, builder: HostBuilder) -> Result<HostBuilder> {
        let storage = match self.database() {
            None => Storage::Sqlite,
            #[cfg(feature = "postgres")]
            Some(url) => Storage::Postgres(url),
            #[cfg(not(feature = "postgres"))]
            Some(_) => {
                let hint = "Build it with the feature `postgres`, or leave out --database and HOSTLER_DATABASE_URL.";
                return Err(Failure::invalid("this build of Hostler cannot use PostgreSQL", hint));
            }
        };
        Ok(builder.state_dir(self.state_dir()).storage(storage))
    }

    /// For a command that opens the journal itself: refuses if that would not be the journal that is meant.
    pub(super) fn check_journal_is_within_reach(&self) -> Result<()> {
        self.check_dir()?;
        let is_elsewhere = self.url.is_some()
            || variable("HOSTLER_URL").is_some()
            || Server::of_directory(self.state_dir(), |address| address.database.is_some())?.is_some();
        if is_elsewhere && self.database().is_none() {
            let hint =
                "Name its database with HOSTLER_DATABASE_URL. For SQLite, run this in its directory with no --url.";
            return Err(Failure::invalid("this command cannot reach a journal through its server", hint));
        }
        Ok(())
    }

    pub(super) fn database(&self) -> Option<String> {
        self.database.clone().filter(|url| !url.trim().is_empty()).or_else(|| variable("HOSTLER_DATABASE_URL"))
    }

    /// False only if there is certainly none.
    fn has_journal(&self) -> bool {
        self.database().is_some() || self.state_dir().try_exists().unwrap_or(true)
    }

    pub(super) fn dir(&self) -> PathBuf {
        self.dir.clone().or_else(|| variable("HOSTLER_DIR").map(PathBuf::from)).unwrap_or_default()
    }

    pub(super) fn config_file(&self) -> PathBuf {
        self.config.clone().unwrap_or_else(|| self.dir().join("agent-runtimes.json"))
    }

    pub(super) fn plugins_dir(&self) -> PathBuf {
        self.plugins.clone().unwrap_or_else(|| self.dir().join("plugins"))
    }

    pub(super) fn state_dir(&self) -> PathBuf {
        self.state.clone().unwrap_or_else(|| self.dir().join(".hostler"))
    }

    /// A command for the person to type next, which reaches the same host as this one did.
    pub(super) fn command(&self, arguments: &str) -> String {
        let paths = [("dir", &self.dir), ("config", &self.config), ("plugins", &self.plugins), ("state", &self.state)];
        let paths = paths.into_iter().filter_map(|(name, path)| Some((name, path.as_ref()?.to_string_lossy())));
        let options = paths.chain(self.url.as_ref().map(|url| ("url", url.into())));
        // Never the URL itself, which may hold a password.
        let options = options.chain(self.database.as_ref().map(|_| ("database", "DATABASE_URL".into())));
        let options: String = options.map(|(name, value)| format!("--{name} {} ", shell_word(&value))).collect();
        format!("hostler {options}{arguments}")
    }

    /// A mistyped directory would otherwise pass for an empty one, and be created.
    fn check_dir(&self) -> Result<()> {
        let dir = self.dir();
        if dir.as_os_str().is_empty() || dir.is_dir() {
            return Ok(());
        }
        let hint = format_args!("Check --dir and HOSTLER_DIR, or make it with `{}`.", self.command("init"));
        Err(Failure::invalid(format_args!("{} is not a directory", dir.display()), hint))
    }
}

/// The same text for the same place, wherever it is named from. A link is not followed: it may be swapped.
pub(super) fn identity(path: &Path) -> String {
    let path = path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolved =
        path.parent().zip(path.file_name()).and_then(|(dir, name)| Some(dir.canonicalize().ok()?.join(name)));
    resolved.unwrap_or(path).to_string_lossy().into_owned()
}

/// A blank variable counts as unset, as compose files often leave them.
pub(super) fn variable(name: &str) -> Option<String> {
    env::var_os(name).map(|value| value.to_string_lossy().into_owned()).filter(|value| !value.trim().is_empty())
}
