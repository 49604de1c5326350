//! End-to-end tests.
#![expect(clippy::unwrap_used, reason = "in a test's helper too, a panic is the failure")]

mod catalog;
mod cli;
mod http;
mod deepagents;
mod plugins;
mod readiness;
mod runs;
mod programs;
