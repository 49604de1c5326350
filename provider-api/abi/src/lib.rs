//! The binary interface between Hostler and its plugins. To write a plugin, use
//! `hostler-provider-api`, which does all of this for you.
//!
//! **Nothing here may change.** `abi_stable` compares every name and layout at load time, and
//! refuses older plugins once a field, variant or method is added, even at the end. The interface
//! grows through its values instead: a call names its method in a string, and every payload is JSON.
//!
//! A plugin exports a [`Root`] as the symbol [`SYMBOL`]. From there:
//!
//! ```text
//! Root::load(host) ─▶ Plugin::create(entry, sink) ─▶ Endpoint::call(method, params, sink) ─▶ Call
//! ```
//!
//! No function here may unwind. Only `load` and `manifest` may run a provider's code on the calling
//! thread; the others return at once and answer through their [`Sink`], from any thread.

// All three come from the code that abi_stable's macros write.
#![allow(unsafe_code, non_local_definitions, non_camel_case_types)]
#![allow(missing_docs, missing_debug_implementations, reason = "generated types have neither")]

use abi_stable::{
    StableAbi, declare_root_module_statics,
    library::RootModule,
    package_version_strings, sabi_trait,
    sabi_types::VersionStrings,
    std_types::{RBox, RResult, RSlice, RStr, RString},
};

/// This interface's version. Plugins load wherever its major version is the same.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The name of the `abi_stable::library::LibHeader` that a plugin exports.
pub const SYMBOL: &str = "hostler_plugin";

/// A plugin's root module.
#[repr(C)]
#[derive(StableAbi)]
#[sabi(kind(Prefix(prefix_ref = RootRef)))]
pub struct Root {
    /// Starts the plugin, or says why it cannot start. `host` takes the plugin's own calls.
    #[sabi(last_prefix_field)]
    pub load: extern "C" fn(host: EndpointBox) -> RResult<PluginBox, RString>,
}

impl RootModule for RootRef {
    declare_root_module_statics! {RootRef}
    const BASE_NAME: &'static str = "hostler_plugin";
    const NAME: &'static str = "hostler_plugin";
    const VERSION_STRINGS: VersionStrings = package_version_strings!();
}

/// A provider, before it has instances.
#[sabi_trait]
pub trait Plugin: Send + Sync + 'static {
    /// Its type, version and schema.
    fn manifest(&self) -> RString;

    /// Makes an instance, which takes calls once `sink` has had a reply. Dropping it ends it.
    #[sabi(last_prefix_field)]
    fn create(&self, entry: RSlice<'_, u8>, sink: SinkBox) -> EndpointBox;
}

/// What takes calls: an instance of a provider, or the host.
#[sabi_trait]
pub trait Endpoint: Send + Sync + 'static {
    /// Begins a call. An unknown method gets the error `{"code": "unsupported", "method": …}`.
    #[sabi(last_prefix_field)]
    fn call(&self, method: RStr<'_>, params: RSlice<'_, u8>, sink: SinkBox) -> CallBox;
}

/// Where one call's answers go: a reply, then whatever else its method gives, such as events.
/// An error, or dropping the sink, ends them.
#[sabi_trait]
pub trait Sink: Send + Sync + 'static {
    /// Takes one answer.
    #[sabi(last_prefix_field)]
    fn send(&self, answer: Answer, json: RSlice<'_, u8>) -> Flow;
}

/// A call under way. Dropping it cancels the call.
#[sabi_trait]
pub trait Call: Send + Sync + 'static {
    /// Ends a [`Flow::Wait`]. It may arrive before `send` has returned.
    #[sabi(last_prefix_field)]
    fn resume(&self);
}

/// What a [`Sink`] is given.
#[repr(u8)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, StableAbi)]
pub enum Answer {
    /// The call succeeded.
    Reply,
    /// The next item of a call that streams.
    Event,
    /// The call, or its stream, failed.
    Error,
}

/// Whether a [`Sink`] has room for another event.
#[repr(u8)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, StableAbi)]
pub enum Flow {
    /// It has.
    Continue,
    /// It took this one. Send no more until [`Call::resume`].
    Wait,
}

/// An owned [`Plugin`].
pub type PluginBox = Plugin_TO<RBox<()>>;
/// An owned [`Endpoint`].
pub type EndpointBox = Endpoint_TO<RBox<()>>;
/// An owned [`Sink`].
pub type SinkBox = Sink_TO<RBox<()>>;
/// An owned [`Call`].
pub type CallBox = Call_TO<RBox<()>>;
