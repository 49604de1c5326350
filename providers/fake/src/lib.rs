//! Hostler's deterministic provider, for tests and demos.
