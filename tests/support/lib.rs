//! End-to-end tests of Hostler.
