//! Hostler's deepagents provider as a plugin file.
