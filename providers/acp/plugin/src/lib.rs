//! Hostler's acp provider as a plugin file.
