use clap::Args;
use serde_json::Value;

use super::{
    Context, Exit, Result,
    terminal::{
        self, Style,
        views::{self, Fields},
    },
};
use crate::ConfigReport;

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
        let report = context.builder()?.config_report().await?;
        if context.json { terminal::print_json(&report) } else { print(&report, context) }?;
        Ok(if report.has_errors() { Exit::BadInput } else { Exit::Done })
    }
}

pub(super) async fn schema(context: &Context) -> Result<Value> {
    Ok(context.builder()?.config_schema().await?)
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
