//! The macro that makes a target, with or without the engine.

#[cfg(feature = "libfuzzer-sys")]
pub use libfuzzer_sys::fuzz_target;

/// Checks a target's types, and runs nothing.
#[cfg(not(feature = "libfuzzer-sys"))]
#[macro_export]
macro_rules! fuzz_target {
    ($target:expr) => {
        const _: fn(&[u8]) = $target;
    };
}
