//! Plugin files, workers, and what goes wrong with them.

mod abi;
mod channel;
mod conformance;
mod fixtures;
