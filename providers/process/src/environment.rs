//! The variables that a child gets.

use std::{collections::BTreeMap, ffi::OsString};

use crate::Keys;

pub(crate) type Environment = BTreeMap<OsString, OsString>;

/// The basics from this process, then `inheritEnv` from `variables`, then `env`.
pub(crate) fn environment(keys: &Keys, variables: &BTreeMap<String, String>) -> Result<Environment, String> {
    let mut environment: Environment =
        std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_basic)).collect();
    if let Some(name) = keys.env.keys().chain(&keys.inherit_env).find(|name| !is_valid(name)) {
        return Err(format!(
            "{name:?} is no variable's name: list names in \"inheritEnv\", and give values in \"env\""
        ));
    }
    let inherited = keys.inherit_env.iter().filter_map(|name| Some((name, variables.get(name)?.clone())));
    for (name, value) in inherited.chain(keys.env.iter().map(|(name, value)| (name, value.to_text()))) {
        if value.contains('\0') {
            return Err(format!("the variable {name} holds a NUL character, which no program can be given: remove it"));
        }
        environment.insert(name.into(), value.into());
    }
    Ok(environment)
}

fn is_basic(name: &str) -> bool {
    const PROXIES: [&str; 5] = ["http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy"];
    matches!(name, "PATH" | "HOME" | "LANG" | "LANGUAGE" | "TMPDIR" | "TMP" | "TEMP")
        || name.starts_with("LC_")
        || PROXIES.iter().any(|proxy| name.eq_ignore_ascii_case(proxy))
}

fn is_valid(name: &str) -> bool {
    !name.is_empty() && !name.contains(['=', '\0'])
}
