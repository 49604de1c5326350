//! End-to-end tests.

mod http;
mod cli;
mod plugins;
