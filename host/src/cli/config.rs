use std::sync::Arc;

use clap::Args;
use serde_json::Value;
use tempfile::TempDir;

use super::{
    Context, Exit, Failure, Result,
    terminal::{
        self, Style,
        views::{self, Fields},
    },
};
use crate::{Catalog, ConfigReport, config, plugins::Plugins, runtimes, secrets::Secrets};

/// Check the config, and print the entries in effect with secrets masked
///
/// It reads the files here, whether or not a server runs, and starts and contacts nothing. It exits with 2 if it
/// finds an error.
#[derive(Args)]
pub(super) struct Config {
    /// Print the JSON Schema of the config, with the keys of every provider that is installed
    #[arg(long)]
    schema: bool,
}

impl Config {
    pub(super) async fn run(self, context: &Context) -> Result {
        if self.schema {
            return terminal::print_raw_json(&format!("{:#}", schema(context).await?)).map(|()| Exit::Done);
        }
        let catalog = inspect(context).await?;
        let report = ConfigReport { findings: catalog.findings(), ..catalog.config.report() };
        if context.json { terminal::print_json(&report) } else { print(&report, context) }?;
        Ok(if report.has_errors() { Exit::BadInput } else { Exit::Done })
    }
}

/// The config and plugins as a host would find them, with no runtime started and no state made.
pub(super) async fn inspect(context: &Context) -> Result<Catalog> {
    let (sources, plugins, _staging) = sources(context)?;
    Ok(runtimes::inspect(sources, plugins).await)
}

pub(super) async fn schema(context: &Context) -> Result<Value> {
    let (_, plugins, _staging) = sources(context)?;
    let scan = runtimes::settled_scan(&plugins).await;
    plugins.shutdown().await;
    Ok(config::schema(&scan.providers.iter().map(|(name, provider)| (name.clone(), &provider.manifest)).collect()))
}

/// Plugin files are inspected as copies, which go in the temporary directory.
fn sources(context: &Context) -> Result<(runtimes::Sources, Plugins, TempDir)> {
    let staging = TempDir::with_prefix("hostler-");
    let staging =
        staging.map_err(|error| Failure::io("cannot make a temporary directory", error).hint("Check TMPDIR."))?;
    let (sources, plugins) = context.builder()?.sources(staging.path(), &Arc::<Secrets>::default());
    Ok((sources, plugins, staging))
}

fn print(report: &ConfigReport, context: &Context) -> Result<()> {
    for entry in &report.runtimes {
        let text = |key: &str| entry[key].as_str().unwrap_or_default();
        terminal::print(Style::Strong.paint(text("id")) + "  " + Style::Faint.paint(text("type")))?;
        let mut fields = Fields::default();
        for (key, value) in entry.as_object().into_iter().flatten() {
            match (key.as_str(), value) {
                ("id" | "type", _) => {}
                ("capabilities", Value::Array(all)) => all.iter().for_each(|each| capability(&mut fields, each)),
                _ => fields.value(&format!("  {key}"), value),
            }
        }
        terminal::print_all(fields.into_lines())?;
        terminal::print("")?;
    }
    terminal::print(Style::Faint.paint(format_args!("sha256 {}", report.sha256)))?;
    if report.runtimes.is_empty() && !context.config_file().exists() {
        let absence = format!("There is no {}. For one to start from:", context.config_file().display());
        terminal::say(views::suggestion(&absence, &context.command("init")));
    }
    terminal::say_all(report.findings.iter().flat_map(views::finding));
    Ok(())
}

fn capability(fields: &mut Fields, capability: &Value) {
    fields
        .line("  offers", Style::Action.paint(capability["name"].as_str().or(capability.as_str()).unwrap_or_default()));
    for (key, value) in capability.as_object().into_iter().flatten().filter(|(key, _)| *key != "name") {
        fields.line("", Style::Faint.paint(format_args!("  {key} ")) + value.to_string());
    }
}
