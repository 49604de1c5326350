//! Checks that a provider keeps the contract. `hostler plugin check` runs the same suite on a `.so`.
//!
//! The suite starts real runs. It picks a capability that is not mutating unless it is given a
//! [request](Suite::with_request), and it denies every approval that a run asks for. The crate's
//! [front page](crate) has an example.

mod checks;

use std::{fmt, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::FutureExt;
use serde::Serialize;
use tokio::time::timeout;

use self::checks::{CHECKS, Subject};
use crate::{Definition, Entry, Error, Result, RunRequest, RuntimeProvider};

/// The suite, set up for one config entry.
#[derive(Debug, Clone)]
pub struct Suite {
    entry: Entry,
    request: RunRequest,
    limit: Duration,
}

impl Suite {
    /// The objective of the suite's runs, unless it is given a request.
    #[doc(hidden)]
    pub const OBJECTIVE: &str = "Say hello.";

    /// A suite for instances made from `entry`, whose runtime has to be up.
    pub fn new(entry: Entry) -> Self {
        Self { entry, request: RunRequest::new("", Self::OBJECTIVE), limit: Duration::from_secs(30) }
    }

    /// Sets what to run. It should complete by itself. An empty capability leaves the choice to the suite.
    #[must_use]
    pub fn with_request(mut self, request: RunRequest) -> Self {
        self.request = request;
        self
    }

    /// Sets how long each check may take. The default is 30 seconds.
    #[must_use]
    pub fn with_time_limit(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    /// Checks the provider on the caller's tokio runtime. Each check gets an instance of its own.
    pub async fn run(&self, definition: &Definition) -> Report {
        self.run_with(|entry| async { definition.create(entry) }).await
    }

    /// Checks whatever `create` makes, such as instances of a built plugin file.
    pub async fn run_with<F>(&self, create: impl Fn(Entry) -> F) -> Report
    where
        F: Future<Output = Result<Arc<dyn RuntimeProvider>>>,
    {
        let mut checks = Vec::new();
        for (name, check) in CHECKS {
            let waiting_for = parking_lot::Mutex::new("the constructor");
            let attempt = async {
                let provider =
                    create(self.entry.clone()).await.map_err(|error| format!("the constructor failed: {error}"))?;
                let subject = Subject { provider, request: &self.request, waiting_for: &waiting_for };
                let outcome = check(&subject).await;
                outcome.and(subject.shut_down().await)
            };
            let error = match timeout(self.limit, AssertUnwindSafe(attempt).catch_unwind()).await {
                Ok(Ok(outcome)) => outcome.err(),
                Ok(Err(panic)) => Some(Error::from_panic(&*panic).to_string()),
                Err(_) => Some(format!("still waiting for {} after {:?}", waiting_for.lock(), self.limit)),
            };
            let failed = error.is_some();
            checks.push(Check { name: (*name).to_owned(), error });
            // Each check builds on those before it, so more would only repeat the fault.
            if failed {
                break;
            }
        }
        Report { not_run: CHECKS.len() - checks.len(), checks }
    }
}

/// What the suite found. It displays as a line for each check.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[must_use = "a report fails no test until `assert_passed` is called"]
pub struct Report {
    /// The checks that were run, in order. The suite stops at the first that fails.
    pub checks: Vec<Check>,
    /// How many came after that one.
    pub not_run: usize,
}

/// One check's outcome.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// What should hold.
    pub name: String,
    /// Why it does not.
    pub error: Option<String>,
}

impl Report {
    /// Whether every check passed.
    pub fn passed(&self) -> bool {
        self.checks.iter().all(|check| check.error.is_none())
    }

    /// Fails the calling test unless every check passed.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.passed(), "the provider does not keep the contract:\n{self}");
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Check { name, error } in &self.checks {
            match error {
                None => writeln!(f, "ok      {name}")?,
                Some(error) => writeln!(f, "FAILED  {name}: {error}")?,
            }
        }
        if self.not_run > 0 { writeln!(f, "{} more checks were not run", self.not_run) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests;
