//! The frozen binary interface between Hostler and its plugins.
