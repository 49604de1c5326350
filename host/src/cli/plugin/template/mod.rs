//! The files of a new plugin's crate.
//!
//! It carries a copy of the API's two crates, which are in no registry, so it builds however this
//! program was installed, and on other machines.

use crate::cli::version::LOCK_FILE;

/// A copy of the example plugin, which is built and tested. A test keeps the two alike.
const SOURCE: &str = include_str!("lib.rs.in");
const EXAMPLE_NAME: &str = "hello";

/// Each file's path under `src/`, and its text.
const API_FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/provider-api-files.rs"));
const ABI_FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/abi-files.rs"));

/// Each file's path in the crate of the provider `name`, and its contents.
pub(super) fn files(name: &str) -> Vec<(String, Vec<u8>)> {
    let manifest = |template: &str| {
        let text = template.replace("{name}", name).replace("{api-version}", env!("CARGO_PKG_VERSION"));
        text.replace("{abi-version}", hostler_abi::VERSION).into_bytes()
    };
    let mut files = vec![
        ("Cargo.toml".into(), manifest(include_str!("plugin.toml.in"))),
        // Cargo keeps what applies of it: the versions that this program was tested with.
        ("Cargo.lock".into(), LOCK_FILE.into()),
        (".gitignore".into(), "/target\n".into()),
        ("src/lib.rs".into(), SOURCE.replace(EXAMPLE_NAME, name).into()),
        // The real manifests inherit from their workspace. A test keeps these like them.
        ("provider-api/Cargo.toml".into(), manifest(include_str!("provider-api.toml.in"))),
        ("provider-api/abi/Cargo.toml".into(), manifest(include_str!("abi.toml.in"))),
        ("provider-api/LICENSE-APACHE".into(), include_str!("../../../../LICENSE-APACHE").into()),
        ("provider-api/LICENSE-MIT".into(), include_str!("../../../../LICENSE-MIT").into()),
    ];
    for (directory, sources) in [("provider-api", API_FILES), ("provider-api/abi", ABI_FILES)] {
        files.extend(sources.iter().map(|&(path, text)| (format!("{directory}/src/{path}"), text.into())));
    }
    files
}
