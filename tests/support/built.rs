//! What cargo has built for the tests.

use std::{env, path::PathBuf};

/// The `hostler` under test.
pub fn binary_path() -> PathBuf {
    existing(deps_dir().with_file_name("hostler-under-test"))
}

/// A plugin file: `plugin_path("fake")` is `libhostler_provider_fake.so`.
pub fn plugin_path(name: &str) -> PathBuf {
    existing(deps_dir().join(format!("libhostler_provider_{}.so", name.replace('-', "_"))))
}

fn deps_dir() -> PathBuf {
    let mut path = env::current_exe().expect("the test's own path");
    path.pop();
    path
}

fn existing(path: PathBuf) -> PathBuf {
    assert!(path.is_file(), "{} is not built: is its crate listed in tests/Cargo.toml?", path.display());
    path
}
