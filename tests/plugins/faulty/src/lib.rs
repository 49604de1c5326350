//! A plugin that misbehaves on request.
//!
//! A run's objective names its fault (`provider.rs`, and `raw.rs` for what safe code cannot do), and
//! the entry's `onCreate` one for the constructor. What has to differ from file to file is its
//! `LABEL`, which tests overwrite in their copies.

#![allow(unsafe_code, clippy::print_stdout, clippy::print_stderr, reason = "these are the faults")]

mod faults;
mod provider;
mod raw;

use hostler_provider_api::Definition;
use serde_json::json;

/// The plugin's version, up to the first `.` of the padding. `load:FAULT` commits that fault on load.
static LABEL: [u8; 48] = *b"FAULTY-LABEL=1..................................";

fn label() -> String {
    // SAFETY: it reads a static. Being volatile, it reads what is in the file, not what was compiled.
    let label = unsafe { (&raw const LABEL).read_volatile() };
    String::from_utf8_lossy(&label).split(['=', '.']).nth(1).unwrap_or_default().to_owned()
}

/// The system's loader calls this, before any code of the host has looked at the library.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        if let Some(fault) = label().strip_prefix("load:") {
            faults::commit(fault);
        }
    }
    on_load
};

fn definition() -> Definition {
    if let Some(fault) = label().strip_prefix("define:") {
        faults::commit(fault);
    }
    Definition::new("faulty", label(), provider::Faulty::new).with_schema(json!({
        "type": "object",
        "properties": { "onCreate": { "type": "string" }, "phrase": { "type": "string", "writeOnly": true } },
        "additionalProperties": false,
    }))
}
