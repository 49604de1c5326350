use std::{
    fs, io,
    path::{Path, PathBuf},
};

use clap::Args;
use serde_json::json;

use crate::cli::{
    Context, Exit, Failure, Result,
    terminal::{self, format::shell_word},
};

/// A copy of the example plugin, which is built and tested. A test keeps the two alike.
const SOURCE: &str = include_str!("lib.rs.in");
const EXAMPLE_NAME: &str = "hello";

/// Write a crate for a new plugin, which builds and works as it is
#[derive(Args)]
pub(super) struct New {
    /// The directory to make. Its name is the provider's type
    #[arg(value_name = "NAME")]
    directory: PathBuf,
    /// The provider-api directory of Hostler's source [default: the one that this program was built
    /// from if it is still there, else the crate of this release]
    #[arg(long, value_name = "DIR")]
    api_path: Option<PathBuf>,
}

impl New {
    pub(super) fn run(self, context: &Context) -> Result {
        let (directory, name) = (&self.directory, self.name()?);
        if name == "api" {
            let problem = "a provider named \"api\" would have the crate name of its dependency, hostler-provider-api";
            return Err(Failure::invalid(problem, "Pick another name."));
        }
        let api_path = self.api_path()?;
        if fs::read_dir(directory).map_or(directory.exists(), |mut files| files.next().is_some()) {
            return Err(Failure::invalid(format_args!("{} already exists", directory.display()), "Pick another name."));
        }
        write_crate(directory, name, api_path.as_deref())
            .map_err(|error| Failure::io(format_args!("cannot write {}", directory.display()), error))?;

        let library = directory.join(format!("target/release/libhostler_provider_{}.so", name.replace('-', "_")));
        if context.json {
            let (directory, library) = (directory.to_string_lossy(), library.to_string_lossy());
            terminal::print_json(&json!({ "type": name, "directory": directory, "library": library }))?;
        } else {
            let word = |path: &Path| shell_word(&path.to_string_lossy()).to_string();
            terminal::print_all([
                format!("Wrote the provider \"{name}\" to {}. Build and check it:", directory.display()).into(),
                format!("  cargo build --release --manifest-path {}", word(&directory.join("Cargo.toml"))).into(),
                format!("  hostler plugin check {}", word(&library)).into(),
                format!("Then copy that file to plugins/, and add {{\"type\": \"{name}\"}} to agent-runtimes.json.")
                    .into(),
            ])?;
        }
        Ok(Exit::Done)
    }

    fn name(&self) -> Result<&str> {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '-' | '_');
        let name = self.directory.file_name().and_then(|name| name.to_str());
        name.filter(|name| name.len() <= 64 && name.starts_with(char::is_lowercase) && name.chars().all(is_plain))
            .ok_or_else(|| {
                let hint = "Use up to 64 lower-case letters, digits, `-` and `_`, beginning with a letter.";
                Failure::invalid(format_args!("{:?} cannot name a provider", self.directory), hint)
            })
    }

    fn api_path(&self) -> Result<Option<PathBuf>> {
        let Some(given) = &self.api_path else {
            return Ok(api_crate(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../provider-api")));
        };
        let found = api_crate(given).or_else(|| api_crate(&given.join("provider-api")));
        found.map(Some).ok_or_else(|| {
            let hint = "Give --api-path the provider-api directory of Hostler's source.";
            Failure::invalid(format_args!("{} is not the crate hostler-provider-api", given.display()), hint)
        })
    }
}

fn api_crate(directory: &Path) -> Option<PathBuf> {
    let manifest = fs::read_to_string(directory.join("Cargo.toml")).ok()?;
    manifest.contains("name = \"hostler-provider-api\"").then(|| directory.canonicalize().ok())?
}

fn write_crate(directory: &Path, name: &str, api_path: Option<&Path>) -> io::Result<()> {
    fs::create_dir_all(directory.join("src"))?;
    fs::write(directory.join("Cargo.toml"), manifest(name, api_path))?;
    fs::write(directory.join("src/lib.rs"), SOURCE.replace(EXAMPLE_NAME, name))?;
    fs::write(directory.join(".gitignore"), "/target\n")?;
    // Cargo keeps what applies of it: versions that are tested, and already downloaded.
    match api_path.and_then(|api| fs::read(api.join("../Cargo.lock")).ok()) {
        Some(lock) => fs::write(directory.join("Cargo.lock"), lock),
        None => Ok(()),
    }
}

fn manifest(name: &str, api_path: Option<&Path>) -> String {
    // A JSON string is a TOML string.
    let api = match api_path {
        Some(path) => format!("{{ path = {} }}", json!(path.to_string_lossy())),
        None => json!(env!("CARGO_PKG_VERSION")).to_string(),
    };
    format!(
        r#"[package]
name = "hostler-provider-{name}"
version = "0.1.0"
edition = "2024"

[lib]
crate-type = ["cdylib"]

[dependencies]
hostler-provider-api = {api}
serde = {{ version = "1", features = ["derive"] }}
serde_json = "1"
tokio = {{ version = "1", features = ["macros", "rt", "time"] }}
tracing = "0.1"

# Delete this table to make the crate part of a workspace around it.
[workspace]
"#
    )
}
