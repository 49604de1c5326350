//! The Hostler provider for agents that speak the Agent Client Protocol.
