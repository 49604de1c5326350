//! End-to-end tests.

mod plugins;
