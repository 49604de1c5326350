use std::{
    fs,
    process::{Child, ExitStatus},
    thread,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempPath;

use crate::{Scratch, scratch::read_lossy, wait::Patience};

/// A command under way. Dropping it kills it, and shows its output if the test is failing.
#[derive(Debug)]
pub struct Process {
    pub(crate) child: Child,
    pub(crate) title: String,
    pub(crate) stdout: TempPath,
    pub(crate) stderr: TempPath,
    pub(crate) _dir: Scratch,
}

impl Process {
    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        read_lossy(&self.stdout)
    }

    /// What it has logged so far.
    pub fn stderr(&self) -> String {
        read_lossy(&self.stderr)
    }

    /// Waits until `text` is in its stdout or stderr.
    pub async fn prints(&self, text: &str) {
        let mut patience = Patience::new(format_args!("`{}` to print {text:?}", self.title));
        while !self.stderr().contains(text) && !self.stdout().contains(text) {
            patience.pause(String::new()).await;
        }
    }

    /// Signals it alone, and not its children. It does nothing once the process has ended.
    pub fn signal(&mut self, signal: Signal) {
        if self.exit_status().is_none() {
            send_signal(self.pid(), signal);
        }
    }

    /// How it ended, if it has.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("a child's status")
    }

    /// Waits for its end.
    pub async fn wait(&mut self) -> Output {
        let mut patience = Patience::new(format_args!("`{}` to end", self.title));
        loop {
            match self.exit_status() {
                Some(status) => return Output { status, stdout: self.stdout(), stderr: self.stderr() },
                None => patience.pause(String::new()).await,
            }
        }
    }
}

impl Drop for Process {
    #[expect(clippy::print_stderr, reason = "the test runner captures it")]
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if thread::panicking() {
            eprintln!("--- {}\n{}{}---", self.title, self.stdout(), self.stderr());
        }
    }
}

/// How a command ended, and what it printed.
#[derive(Debug, Clone)]
pub struct Output {
    /// Its exit code or signal.
    pub status: ExitStatus,
    /// What it printed.
    pub stdout: String,
    /// What it logged.
    pub stderr: String,
}

impl Output {
    /// Asserts the exit code 0.
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    /// Asserts the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.status.code(),
            Some(code),
            "{}\nstdout:\n{}\nstderr:\n{}",
            self.status,
            self.stdout,
            self.stderr
        );
        self
    }

    /// Its stdout, which is one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

/// Signals a process that the test's own `hostler` started, such as a worker.
pub fn send_signal(pid: impl TryInto<i32>, signal: Signal) {
    let pid = pid.try_into().ok().filter(|pid| *pid > 1).and_then(Pid::from_raw).expect("a child's process id");
    kill_process(pid, signal).expect("a live process");
}

/// Whether a process exists and is no zombie, which an orphan stays in a container with no init.
pub fn is_alive(pid: impl Into<u64>) -> bool {
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.into())).unwrap_or_default();
    stat.rsplit_once(") ").is_some_and(|(_, fields)| !fields.starts_with(['Z', 'X']))
}
