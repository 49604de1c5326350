//! Hostler's fake provider as a plugin file.
