//! Holds the code to the table of layers in `docs/architecture.md`.

use std::{collections::BTreeMap, fs};

use super::{repository, sources, words};

/// Each module's row in the table, counted from the top.
fn layers() -> BTreeMap<String, usize> {
    let page = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let rows = page.split_once("\n| Layer |").unwrap().1.lines().skip(2).take_while(|line| line.starts_with('|'));
    let cells = rows.map(|row| row.split('|').nth(1).unwrap());
    cells.enumerate().flat_map(|(row, cell)| words(cell).map(move |module| (module.to_owned(), row))).collect()
}

/// The module behind each name that `lib.rs` exports.
fn exporters() -> BTreeMap<String, String> {
    let root = fs::read_to_string(repository().join("host/src/lib.rs")).unwrap();
    let exports = root.split("\npub use ").skip(1).filter_map(|rest| rest.split_once(';')?.0.split_once("::"));
    exports.flat_map(|(module, names)| words(names).map(|name| (name.to_owned(), module.to_owned()))).collect()
}

/// What comes first after `crate::` in each path.
fn roots(code: &str) -> Vec<&str> {
    let mut roots = Vec::new();
    for rest in code.split("crate::").skip(1) {
        let mut depth = 0;
        for piece in rest.split_inclusive(['{', '}', ',']) {
            // Before a group that follows at once, there is no word.
            roots.extend(words(piece).next().filter(|_| depth <= 1));
            depth += i32::from(piece.ends_with('{')) - i32::from(piece.ends_with('}'));
            if depth == 0 || !rest.starts_with('{') {
                break;
            }
        }
    }
    roots
}

#[test]
fn every_form_of_path_is_read() {
    let code = "use crate::{A, b::{c, d::{E, F}}, g::H}; fn i() -> crate::J<K, L> { crate::m::n(O {}) }";
    assert_eq!(roots(code), ["A", "b", "g", "J", "m"]);
}

#[test]
fn a_module_uses_only_those_below_it() {
    let (layers, exporters, src) = (layers(), exporters(), repository().join("host/src"));
    let mut faults = Vec::new();
    for (path, code) in sources(&src) {
        let file = path.strip_prefix(&src).unwrap().to_str().unwrap();
        let module = words(file).next().filter(|module| !matches!(*module, "lib" | "main"));
        let Some(module) = module else { continue };
        let own = layers.get(module).unwrap_or_else(|| panic!("give `{module}` a layer in docs/architecture.md"));
        for root in roots(&code) {
            let used = exporters.get(root).map_or(root, String::as_str);
            if used != module && layers.get(used).is_some_and(|layer| layer <= own) {
                faults.push(format!("{file} uses `{root}`, but `{used}` is not below `{module}`"));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
