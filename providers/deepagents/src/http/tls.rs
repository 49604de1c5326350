//! TLS settings of the provider's own, since a library may not choose the process's.

use std::{fmt::Display, path::Path, sync::Arc};

use hostler_provider_api::{Error, Result};
use rustls::{
    ClientConfig, RootCertStore,
    crypto::ring,
    pki_types::{CertificateDer, pem::PemObject},
};

pub(super) fn config(with_system_roots: bool, ca_file: Option<&Path>) -> Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    if with_system_roots {
        let system = rustls_native_certs::load_native_certs();
        for error in &system.errors {
            tracing::warn!(%error, "some of the system's root certificates cannot be read");
        }
        roots.add_parsable_certificates(system.certs);
    }
    if let Some(path) = ca_file {
        add_file(&mut roots, path)?;
    }
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is small and needs only a C compiler")]
    let builder = ClientConfig::builder_with_provider(Arc::new(ring::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().map_err(Error::invalid_config)?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

fn add_file(roots: &mut RootCertStore, path: &Path) -> Result<()> {
    let invalid = |cause: &dyn Display| Error::invalid_config(format_args!("caFile: {}: {cause}", path.display()));
    if !path.metadata().map_err(|error| invalid(&error))?.is_file() {
        return Err(invalid(&"it is not a file"));
    }
    let before = roots.len();
    for certificate in CertificateDer::pem_file_iter(path).map_err(|error| invalid(&error))? {
        roots.add(certificate.map_err(|error| invalid(&error))?).map_err(|error| invalid(&error))?;
    }
    if roots.len() == before {
        return Err(invalid(&"it holds no certificate in PEM form"));
    }
    Ok(())
}
