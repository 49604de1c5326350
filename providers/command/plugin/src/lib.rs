//! Hostler's command provider as a plugin file.
