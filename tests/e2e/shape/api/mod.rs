//! The whole public API, named as a user would name it. A change that breaks users breaks this build.
//!
//! Add to these files; never change or remove a line in them.

mod calls;
mod data;

use std::collections::BTreeSet;

use super::{repository, sources, words};

/// So that nothing is promised by accident, and nothing that is promised goes unguarded.
#[test]
fn every_public_type_and_function_is_named_here() {
    let guards = [include_str!("calls.rs"), include_str!("data.rs")];
    let named: BTreeSet<_> = guards.into_iter().flat_map(words).collect();
    let mut unnamed = Vec::new();
    for (path, code) in sources(&repository().join("host/src")) {
        // The checks for `fuzz/` are in no ordinary build.
        for line in code.lines().filter(|_| !path.ends_with("fuzz.rs")) {
            let kinds =
                ["pub fn ", "pub async fn ", "pub struct ", "pub enum ", "pub type ", "pub trait ", "pub const "];
            let item = kinds.into_iter().find_map(|kind| line.trim_start().strip_prefix(kind));
            let name = item.filter(|item| !item.starts_with('$')).and_then(|item| words(item).next());
            unnamed.extend(name.filter(|name| !named.contains(name)).map(|name| format!("{name} in {path:?}")));
        }
    }
    assert!(unnamed.is_empty(), "make these `pub(crate)`, or promise them: {unnamed:#?}");
}
