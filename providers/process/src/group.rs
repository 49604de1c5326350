//! A child's process group.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::time::{sleep, timeout};

use crate::{linux, watchdog};

/// How long a group has between `SIGTERM` and `SIGKILL`.
pub(crate) const TERM_TIME: Duration = Duration::from_secs(5);
/// A process stuck in the kernel outlasts even `SIGKILL`, and is not waited for beyond this.
pub(crate) const KILL_TIME: Duration = Duration::from_secs(1);

/// Kills the group when dropped, unless it has been seen to empty: its id may then be another's.
pub(crate) struct Group(Option<Pid>);

impl Group {
    pub(crate) fn led_by(child: &std::process::Child) -> Self {
        let id = Pid::from_child(child);
        watchdog::watch(id);
        Self(Some(id))
    }

    /// Asks every member to exit, and then makes it.
    pub(crate) async fn end(mut self) {
        self.signal(Signal::TERM);
        // A stopped process handles no signal until it is continued.
        self.signal(Signal::CONT);
        if timeout(TERM_TIME, self.emptied()).await.is_err() {
            self.signal(Signal::KILL);
            let _ = timeout(KILL_TIME, self.emptied()).await;
        }
    }

    /// Nothing announces the exit of a grandchild, so this polls.
    pub(crate) async fn emptied(&mut self) {
        let mut pause = Duration::from_millis(2);
        while self.0.is_some_and(|id| test_kill_process_group(id).is_ok() && linux::has_living_member(id)) {
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(100));
        }
        // A member that forked and exited during the search may have left one that it missed.
        self.kill();
    }

    fn kill(&mut self) {
        self.signal(Signal::KILL);
        if let Some(id) = self.0.take() {
            watchdog::forget(id);
        }
    }

    fn signal(&self, signal: Signal) {
        if let Some(id) = self.0 {
            // It fails only when nothing is left that could be signalled.
            let _ = kill_process_group(id, signal);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}
