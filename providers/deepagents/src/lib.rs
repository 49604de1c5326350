//! The Hostler provider for Deep Agents gateways.
