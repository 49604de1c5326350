//! Hostler's acp provider as a plugin file.

hostler_provider_api::export_provider!(hostler_acp::definition());
