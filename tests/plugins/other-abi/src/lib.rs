//! A plugin whose root module has the right name and another layout.

#![allow(unsafe_code, missing_docs, missing_debug_implementations, non_camel_case_types)]

use abi_stable::{
    StableAbi, declare_root_module_statics,
    library::{CheckTypeLayout, LibHeader, RootModule, RootModuleResult},
    sabi_types::VersionStrings,
};

#[repr(C)]
#[derive(StableAbi)]
#[sabi(kind(Prefix(prefix_ref = RootRef)))]
pub struct Root {
    #[sabi(last_prefix_field)]
    pub load: extern "C" fn(u64) -> u64,
}

impl RootModule for RootRef {
    declare_root_module_statics! {RootRef}
    const BASE_NAME: &'static str = "hostler_plugin";
    const NAME: &'static str = "hostler_plugin";
    /// Easy to find in the file, for a test that wants another major version.
    const VERSION_STRINGS: VersionStrings = VersionStrings::new("1.777.777");
}

/// A host has to refuse this plugin before it calls anything.
extern "C" fn root() -> RootModuleResult {
    std::process::abort()
}

// SAFETY: `root` never returns, so it returns nothing of another type.
#[unsafe(export_name = "hostler_plugin")]
static HEADER: LibHeader = unsafe { LibHeader::from_constructor::<RootRef>(root, CheckTypeLayout::Yes) };
