//! Plugin files, workers, and what goes wrong with them.

mod abi;
mod authors;
mod channel;
mod conformance;
mod embedding;
mod faults;
mod fixtures;
mod orphans;
mod rejection;
mod replacement;
