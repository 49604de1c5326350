//! Waiting on conditions.

use std::{fmt::Display, time::Duration};

use tokio::time::{Instant, sleep, timeout};

/// An upper bound for a busy machine. Nothing waits this long when all is well.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// What one look gives: a `bool`, an `Option`, or a `Result` whose error says what it saw instead.
pub trait Found {
    /// What the wait returns.
    type Value;

    /// The value, or what to report if this was the last look.
    fn found(self) -> Result<Self::Value, String>;
}

impl Found for bool {
    type Value = ();

    fn found(self) -> Result<(), String> {
        self.then_some(()).found()
    }
}

impl<T> Found for Option<T> {
    type Value = T;

    fn found(self) -> Result<T, String> {
        self.ok_or_else(String::new)
    }
}

impl<T, E: Display> Found for Result<T, E> {
    type Value = T;

    fn found(self) -> Result<T, String> {
        self.map_err(|seen| format!("; last seen: {seen}"))
    }
}

/// Looks again and again: `eventually("the file to appear", async || path.exists()).await`.
pub async fn eventually<F: Found>(what: &str, mut look: impl AsyncFnMut() -> F) -> F::Value {
    let mut patience = Patience::new(what);
    loop {
        match look().await.found() {
            Ok(value) => return value,
            Err(seen) => patience.pause(seen).await,
        }
    }
}

/// Awaits `future`, and fails the test if it hangs.
pub async fn in_time<T>(what: &str, future: impl Future<Output = T>) -> T {
    timeout(PATIENCE, future).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// The pauses of one wait. The harness uses it directly, since a future that calls an async closure
/// cannot be shown to be `Send`.
pub(crate) struct Patience {
    what: String,
    start: Instant,
}

impl Patience {
    pub(crate) fn new(what: impl Display) -> Self {
        Self { what: what.to_string(), start: Instant::now() }
    }

    pub(crate) async fn pause(&mut self, seen: String) {
        let waited = self.start.elapsed();
        assert!(waited < PATIENCE, "gave up waiting for {}{seen}", self.what);
        sleep((waited / 4).clamp(Duration::from_millis(2), Duration::from_millis(100))).await;
    }
}
