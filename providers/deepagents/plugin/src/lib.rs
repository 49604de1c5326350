//! Hostler's deepagents provider as a plugin file.

hostler_provider_api::export_provider!(hostler_deepagents::definition());
