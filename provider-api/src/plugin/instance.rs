//! Turns calls over the ABI into calls of a [`RuntimeProvider`], on the provider's own thread.

use std::{mem, panic::AssertUnwindSafe, sync::Arc};

use abi_stable::{
    sabi_trait::TD_Opaque,
    std_types::{RSlice, RStr},
};
use futures_util::{FutureExt, StreamExt};
use hostler_abi::{Answer, Call, CallBox, Endpoint, Flow, SinkBox};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::{
    sync::Notify,
    task::{AbortHandle, coop},
};

use super::{
    Executor,
    wire::{self, Approve, OfRun},
};
use crate::{Definition, Error, Result, RuntimeProvider};

/// Empty until the constructor returns, and again after `shutdown`.
type Slot = Mutex<Option<Arc<dyn RuntimeProvider>>>;

pub(super) struct Instance {
    executor: Arc<Executor>,
    slot: Arc<Slot>,
}

impl Instance {
    pub(super) fn create(executor: Arc<Executor>, definition: Definition, entry: Vec<u8>, sink: SinkBox) -> Self {
        let instance = Self { executor, slot: Arc::default() };
        let slot = instance.slot.clone();
        instance.executor.handle.spawn(async move {
            let construct = async {
                let provider = definition.create(wire::params(&entry)?)?;
                *slot.lock() = Some(provider);
                reply(&sink, ())
            };
            report(&sink, construct).await;
        });
        instance
    }
}

impl Endpoint for Instance {
    fn call(&self, method: RStr<'_>, params: RSlice<'_, u8>, sink: SinkBox) -> CallBox {
        let (method, params) = (method.to_string(), params.to_vec());
        let (slot, resumed) = (self.slot.clone(), Arc::new(Notify::new()));
        let task = self.executor.handle.spawn({
            let resumed = resumed.clone();
            async move { report(&sink, dispatch(&slot, &method, params, &sink, &resumed)).await }
        });
        CallBox::from_value(Task { task: task.abort_handle(), resumed }, TD_Opaque)
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // The provider's destructor is provider code too.
        let slot = mem::take(&mut self.slot);
        self.executor.handle.spawn(async move { drop(slot) });
    }
}

struct Task {
    task: AbortHandle,
    resumed: Arc<Notify>,
}

impl Call for Task {
    fn resume(&self) {
        self.resumed.notify_one();
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Sends the error or the panic that `work` ends in.
async fn report(sink: &SinkBox, work: impl Future<Output = Result<()>>) {
    match AssertUnwindSafe(work).catch_unwind().await {
        Ok(Ok(())) => {}
        Ok(Err(error)) => wire::fail(sink, &error),
        Err(panic) => wire::fail(sink, &Error::from_panic(&*panic)),
    }
}

async fn dispatch(slot: &Slot, method: &str, params: Vec<u8>, sink: &SinkBox, resumed: &Notify) -> Result<()> {
    if method == wire::PING {
        return reply(sink, ());
    }
    let provider = slot.lock().clone().ok_or_else(|| Error::refused("the instance has been shut down"))?;
    let run_id = || wire::params::<OfRun>(&params).map(|of| of.run_id);
    match method {
        wire::DESCRIBE => reply(sink, provider.describe().await?),
        wire::DISCOVER_CAPABILITIES => reply(sink, provider.discover_capabilities().await?),
        wire::EXECUTE => reply(sink, provider.execute(wire::params(&params)?).await?),
        wire::STATUS => reply(sink, provider.status(&run_id()?).await?),
        wire::CANCEL => reply(sink, provider.cancel(&run_id()?).await?),
        wire::ATTACH => reply(sink, provider.attach(wire::params(&params)?).await?),
        wire::RELEASE => reply(sink, provider.release(&run_id()?).await?),
        wire::TARGET => reply(sink, provider.target(&wire::params(&params)?).await?),
        wire::APPROVE => {
            let Approve { run_id, decision } = wire::params(&params)?;
            reply(sink, provider.approve(&run_id, decision).await?)
        }
        wire::SUBSCRIBE => {
            let mut events = provider.subscribe(&run_id()?).await?;
            reply(sink, ())?;
            while let Some(event) = events.next().await {
                match wire::send(sink, Answer::Event, &event?)? {
                    // A stream that is always ready must still share the thread.
                    Flow::Continue => coop::consume_budget().await,
                    Flow::Wait => resumed.notified().await,
                }
            }
            Ok(())
        }
        wire::SHUTDOWN => {
            let outcome = provider.shutdown().await;
            // A worker is ended as soon as it has replied, so the destructor runs first.
            let last = slot.lock().take();
            drop((provider, last));
            reply(sink, outcome?)
        }
        unknown => Err(Error::unsupported(unknown)),
    }
}

fn reply(sink: &SinkBox, value: impl Serialize) -> Result<()> {
    wire::send(sink, Answer::Reply, &value).map(drop)
}
