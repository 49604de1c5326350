//! The config in effect, read once, with nothing started and nothing contacted.

use std::{path::Path, sync::Arc};

use futures_util::{StreamExt, stream};
use hostler_provider_api as api;
use tokio::time::timeout;

use super::{
    Sources,
    reader::{LONGEST_INSPECTION, Reader},
    reconcile::Version,
    slot::mark_invalid,
};
use crate::{
    Isolation,
    catalog::{Catalog, RuntimeView},
    config::Config,
    plugins::{Plugins, Scan},
    secrets::Redactor,
};

const CONSTRUCTED_AT_ONCE: usize = 8;

/// A catalog with every plugin inspected and no runtime probed: each is `starting`, or `skipped` if
/// its provider is linked in and its constructor rejects the entry.
pub(crate) async fn inspect(sources: Sources, plugins: Plugins) -> Catalog {
    let (plugins, state_dir) = (Arc::new(plugins), sources.state_dir.clone());
    let (config, scan) = read(sources, plugins.clone()).await.unwrap_or_default();
    let redactor = Redactor::new(&config.secrets);
    let checks: Vec<_> = (config.runtimes.iter())
        .map(|entry| check(Version::new(entry, scan.providers.get(&entry.type_name)), &state_dir, &redactor))
        .collect();
    let views = stream::iter(checks).buffer_unordered(CONSTRUCTED_AT_ONCE).collect().await;
    plugins.shutdown().await;
    Catalog::default().next(config, views, scan.plugins.into(), 0)
}

async fn read(sources: Sources, plugins: Arc<Plugins>) -> Option<(Arc<Config>, Scan)> {
    let told = plugins.clone();
    let (reader, ()) = Reader::new(sources, None).off_thread(move |reader| reader.refresh(&told)).await?;
    let scan = settled_scan(&plugins).await;
    let resolve = move |reader: &mut Reader| (Arc::new(reader.config_with(&scan.providers, &[])), scan);
    Some(reader.off_thread(resolve).await?.1)
}

pub(crate) async fn settled_scan(plugins: &Plugins) -> Scan {
    let mut scan = plugins.scan().await;
    let settle = async {
        while scan.unsettled {
            plugins.progressed().await;
            scan = plugins.scan().await;
        }
    };
    timeout(LONGEST_INSPECTION, settle).await.ok();
    scan
}

async fn check(version: Version, state_dir: &Path, redactor: &Redactor) -> (String, Arc<RuntimeView>) {
    let mut view = version.view();
    // A file's constructor is unknown code, which might start or contact anything.
    if let Some(provider) = version.provider.as_ref().filter(|provider| provider.sha256.is_none())
        && let Err(error @ api::Error::InvalidConfig { .. }) =
            provider.start(version.provider_entry(state_dir), Some(Isolation::InProcess)).await
    {
        mark_invalid(&mut view, redactor.text(&error.to_string()).into_owned());
    }
    (version.entry.id().to_owned(), Arc::new(view))
}
