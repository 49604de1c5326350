//! The state of the working tree that a smoke run starts from.

use std::{path::Path, process::Stdio, time::Duration};

use tokio::{process::Command, time::timeout};

use super::GitState;

const LIMIT: Duration = Duration::from_secs(10);

pub(super) async fn state(dir: &Path) -> GitState {
    let dir = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
    if !dir.ancestors().any(|ancestor| ancestor.join(".git").exists()) {
        return GitState::NotARepository;
    }
    let mut git = Command::new("git");
    // A repository's own config can name a monitor, which is a program to run.
    git.args(["--no-optional-locks", "-c", "core.fsmonitor=false", "status", "--porcelain=v2", "--branch"]);
    git.env_clear().envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "HOME"));
    match timeout(LIMIT, git.current_dir(dir).stdin(Stdio::null()).kill_on_drop(true).output()).await {
        Ok(Ok(output)) if output.status.success() => parse(&String::from_utf8_lossy(&output.stdout)),
        _ => GitState::Unknown,
    }
}

fn parse(status: &str) -> GitState {
    let behind = status.lines().find_map(|line| line.strip_prefix("# branch.ab ")?.split_once(" -"));
    if status.lines().any(|line| !line.starts_with('#')) {
        GitState::Dirty
    } else if behind.is_some_and(|(_, behind)| behind != "0") {
        GitState::Behind
    } else {
        GitState::Clean
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_outrank_being_behind() {
        for (status, state) in [
            ("# branch.head main\n", GitState::Clean),
            ("# branch.head main\n# branch.ab +2 -0\n", GitState::Clean),
            ("# branch.head main\n# branch.ab +0 -10\n", GitState::Behind),
            ("# branch.ab +0 -1\n? notes.txt\n", GitState::Dirty),
        ] {
            assert_eq!(parse(status), state, "{status}");
        }
    }
}
