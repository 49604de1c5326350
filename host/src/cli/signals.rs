//! Signals, as things to wait for.

use tokio::signal::unix::{Signal, SignalKind, signal};

use super::{Failure, Result};

/// Ctrl-C and `SIGTERM`. From the moment that this is made, they no longer end the process.
pub(super) struct Interrupts {
    interrupt: Signal,
    terminate: Signal,
}

impl Interrupts {
    pub(super) fn catch() -> Result<Self> {
        Ok(Self { interrupt: catch(SignalKind::interrupt())?, terminate: catch(SignalKind::terminate())? })
    }

    /// Cancel-safe.
    pub(super) async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
    }
}

pub(super) fn catch(kind: SignalKind) -> Result<Signal> {
    signal(kind).map_err(|error| Failure::io("cannot catch signals", error))
}
