//! The plugin's side of the ABI. It is public only for [`export_provider!`](crate::export_provider)
//! and the host, and may change in any release.

mod instance;
mod logs;
#[cfg(test)]
mod tests;
pub mod wire;

use std::{panic, sync::Arc};

use abi_stable::{
    library::__call_root_module_loader, prefix_type::PrefixTypeTrait, sabi_trait::TD_Opaque, std_types::RSlice,
};
pub use abi_stable::{
    library::{CheckTypeLayout, LibHeader, RootModuleResult},
    std_types::{RResult, RString},
};
pub use hostler_abi::{EndpointBox, PluginBox, RootRef};
use hostler_abi::{Root, SinkBox};
use tokio::runtime::{Builder, Handle, Runtime};
use tracing::{Dispatch, dispatcher};

use self::{instance::Instance, logs::Forwarder};
use crate::{Definition, Error};

/// Makes this crate a plugin. It takes an expression that gives a [`Definition`].
///
/// Use it once, in a crate whose `crate-type` is `["cdylib"]`. The crate's
/// [front page](crate) has an example.
#[macro_export]
macro_rules! export_provider {
    ($definition:expr $(,)?) => {
        const _: () = {
            extern "C" fn __hostler_load(
                host: $crate::plugin::EndpointBox,
            ) -> $crate::plugin::RResult<$crate::plugin::PluginBox, $crate::plugin::RString> {
                $crate::plugin::load_exported(|| $definition, host)
            }

            extern "C" fn __hostler_root() -> $crate::plugin::RootModuleResult {
                $crate::plugin::root(|| $crate::plugin::root_of(__hostler_load))
            }

            // SAFETY: `__hostler_root` returns a `RootRef`, the type whose layout the header carries.
            #[unsafe(export_name = "hostler_plugin")]
            static HEADER: $crate::plugin::LibHeader = unsafe {
                $crate::plugin::LibHeader::from_constructor::<$crate::plugin::RootRef>(
                    __hostler_root,
                    $crate::plugin::CheckTypeLayout::Yes,
                )
            };
        };
    };
}

pub fn root(make: fn() -> RootRef) -> RootModuleResult {
    __call_root_module_loader(make)
}

pub fn root_of(load: extern "C" fn(EndpointBox) -> RResult<PluginBox, RString>) -> RootRef {
    Root { load }.leak_into_prefix()
}

/// Starts the provider of a plugin file.
pub fn load_exported(define: fn() -> Definition, host: EndpointBox) -> RResult<PluginBox, RString> {
    let logs = Dispatch::new(Forwarder::new(host));
    // A plugin has its own copy of `tracing`, so this reaches the threads that it starts and no others.
    dispatcher::set_global_default(logs.clone()).ok();
    let definition = panic::catch_unwind(define).map_err(|panic| Error::from_panic(&*panic));
    definition.and_then(|definition| start(definition, logs)).map_err(|error| error.to_string().into()).into()
}

/// Starts a provider that is linked into the program.
pub fn load_linked(definition: Definition, host: EndpointBox) -> Result<PluginBox, Error> {
    start(definition, Dispatch::new(Forwarder::new(host)))
}

/// In a worker, sends the host what any thread of the executable logs.
pub fn forward_all_logs(host: EndpointBox) {
    dispatcher::set_global_default(Dispatch::new(Forwarder::new(host))).ok();
}

fn start(definition: Definition, logs: Dispatch) -> Result<PluginBox, Error> {
    // With one thread, a provider that blocks it also fails the host's liveness check. This flavour
    // is the one that allows `block_in_place`.
    let runtime = Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("provider")
        .on_thread_start(move || std::mem::forget(dispatcher::set_default(&logs)))
        .enable_all()
        .build()
        .map_err(|error| Error::failed(format_args!("the provider's thread cannot start: {error}")))?;
    let executor = Arc::new(Executor { handle: runtime.handle().clone(), runtime: Some(runtime) });
    Ok(PluginBox::from_value(Plugin { definition, executor }, TD_Opaque))
}

struct Plugin {
    definition: Definition,
    executor: Arc<Executor>,
}

impl hostler_abi::Plugin for Plugin {
    fn manifest(&self) -> RString {
        serde_json::to_string(self.definition.manifest()).unwrap_or_default().into()
    }

    fn create(&self, entry: RSlice<'_, u8>, sink: SinkBox) -> EndpointBox {
        let instance = Instance::create(self.executor.clone(), self.definition.clone(), entry.to_vec(), sink);
        EndpointBox::from_value(instance, TD_Opaque)
    }
}

/// The tokio runtime that a provider's instances share.
struct Executor {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Drop for Executor {
    fn drop(&mut self) {
        // The caller may be one of the host's threads, which must not wait for the provider.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
