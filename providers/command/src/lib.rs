//! The Hostler provider that makes any program a runtime.
