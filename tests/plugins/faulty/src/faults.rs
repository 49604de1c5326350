//! Faults that take the calling thread, or its process, with them.

use std::{hint::black_box, process, ptr, thread, time::Duration};

/// Returns if `fault` names none.
pub(crate) fn commit(fault: &str) {
    match fault {
        "panic" => panic!("as requested"),
        "double-panic" => {
            let _second = PanicOnDrop;
            panic!("the first of two");
        }
        // SAFETY: none. Nothing is mapped at this address.
        "segfault" => unsafe { ptr::without_provenance_mut::<u8>(8).write_volatile(1) },
        "overflow" => drop(recurse(0)),
        "exit" => process::exit(7),
        "block" => thread::sleep(Duration::from_secs(3_600)),
        "spin" => while black_box(true) {},
        _ => {}
    }
}

struct PanicOnDrop;

impl Drop for PanicOnDrop {
    fn drop(&mut self) {
        panic!("the second of two");
    }
}

fn recurse(depth: u64) -> Vec<u64> {
    let frame = black_box([depth; 128]);
    if black_box(true) { [recurse(depth + 1), frame.to_vec()].concat() } else { Vec::new() }
}
