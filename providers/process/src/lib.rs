//! Child processes for Hostler's command and acp providers.
