//! The smallest useful Hostler plugin.
