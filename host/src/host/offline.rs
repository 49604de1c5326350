//! What a builder can tell of its config without starting a host.

use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;

use super::HostBuilder;
use crate::{
    ConfigReport, Error, ErrorCode, Result, config,
    plugins::Plugins,
    runtimes::{self, Sources},
    secrets::Secrets,
};

impl HostBuilder {
    /// The entries in effect with secrets masked, and the findings. It starts and contacts nothing.
    pub async fn config_report(&self) -> Result<ConfigReport> {
        let (sources, plugins, _staging) = self.stateless_sources(&Arc::default())?;
        let catalog = runtimes::inspect(sources, plugins).await;
        Ok(ConfigReport { findings: catalog.findings(), ..catalog.config.report() })
    }

    /// The JSON Schema of the config, with the keys of every provider that is installed or registered.
    pub async fn config_schema(&self) -> Result<Value> {
        let (_, plugins, _staging) = self.stateless_sources(&Arc::default())?;
        let scan = runtimes::settled_scan(&plugins).await;
        plugins.shutdown().await;
        Ok(config::schema(&scan.providers.iter().map(|(name, provider)| (name.clone(), &provider.manifest)).collect()))
    }

    /// Plugin files are inspected as copies. Those go in a temporary directory, so that a look leaves no state.
    pub(crate) fn stateless_sources(&self, secrets: &Arc<Secrets>) -> Result<(Sources, Plugins, TempDir)> {
        let staging = TempDir::with_prefix("hostler-").map_err(|error| {
            let message = format_args!("cannot make a temporary directory: {error}");
            Error::new(ErrorCode::StorageUnavailable, message, "Check TMPDIR.")
        })?;
        let (sources, plugins) = self.sources(staging.path(), secrets);
        Ok((sources, plugins, staging))
    }
}
