//! Plugin files, workers, and what goes wrong with them.

mod abi;

use std::path::PathBuf;

use hostler::Trial;

const HOSTLER: &str = env!("CARGO_BIN_EXE_hostler-under-test");

/// `cargo test` builds the plugins beside the test's own executable.
fn built(name: &str) -> PathBuf {
    std::env::current_exe().unwrap().with_file_name(format!("libhostler_provider_{name}.so"))
}

async fn trial(name: &str) -> Trial {
    Trial::open(&built(name), Some(HOSTLER.into())).await.unwrap()
}
