//! A plugin that shares no code with the host: the first release's ABI, and its JSON written out.
//! Never edit it to make a test pass.
//!
//! It has only the methods that a run needs, and it says things that the host has never heard of.

use std::sync::{Arc, Mutex};

use abi_stable::{
    library::{__call_root_module_loader, CheckTypeLayout, LibHeader, RootModuleResult},
    prefix_type::PrefixTypeTrait,
    sabi_trait::TD_Opaque,
    std_types::{ROk, RResult, RSlice, RStr, RString},
};
use hostler_abi::{
    Answer, Call, CallBox, Endpoint, EndpointBox, Flow, Plugin, PluginBox, Root, RootRef, Sink, SinkBox,
};
use serde_json::{Value, json};

// SAFETY: `root` returns a `RootRef`.
#[unsafe(export_name = "hostler_plugin")]
static HEADER: LibHeader = unsafe { LibHeader::from_constructor::<RootRef>(root, CheckTypeLayout::Yes) };

extern "C" fn root() -> RootModuleResult {
    __call_root_module_loader(|| Root { load }.leak_into_prefix())
}

extern "C" fn load(host: EndpointBox) -> RResult<PluginBox, RString> {
    let host_said = Kept::default();
    host.call("from_the_future".into(), b"{}"[..].into(), SinkBox::from_value(host_said.clone(), TD_Opaque));
    ROk(PluginBox::from_value(Frozen { host_said, id: Value::Null }, TD_Opaque))
}

struct Frozen {
    host_said: Kept,
    id: Value,
}

impl Plugin for Frozen {
    fn manifest(&self) -> RString {
        json!({ "type": "frozen", "version": "1.0.0", "novelty": true }).to_string().into()
    }

    fn create(&self, entry: RSlice<'_, u8>, sink: SinkBox) -> EndpointBox {
        send(&sink, Answer::Reply, Value::Null);
        EndpointBox::from_value(Self { host_said: self.host_said.clone(), id: parse(&entry)["id"].take() }, TD_Opaque)
    }
}

impl Endpoint for Frozen {
    // A run's id is its objective, so there is nothing to remember.
    fn call(&self, method: RStr<'_>, params: RSlice<'_, u8>, sink: SinkBox) -> CallBox {
        let params = parse(&params);
        let result = json!({ "content": params["runId"], "hostSaid": *self.host_said.0.lock().unwrap() });
        let reply = |json| send(&sink, Answer::Reply, json);
        match method.as_str() {
            "describe" => reply(json!({
                "runtime": self.id, "version": "1.0.0", "protocolVersion": "1", "health": "available", "novelty": true,
            })),
            "discover_capabilities" => reply(json!([{ "name": "agent.frozen", "novelty": true }])),
            "execute" if params["objective"] == "fail" => {
                send(&sink, Answer::Error, json!({ "code": "from_the_future", "reason": "a new kind of trouble" }));
            }
            "execute" => reply(json!({ "runId": params["objective"], "status": "running", "novelty": true })),
            "status" => reply(json!({ "runId": params["runId"], "status": "completed", "result": result })),
            "subscribe" => {
                reply(Value::Null);
                send(&sink, Answer::Event, json!({ "type": "from_the_future", "novelty": true }));
                send(&sink, Answer::Event, json!({ "type": "run_completed", "result": result }));
            }
            method => send(&sink, Answer::Error, json!({ "code": "unsupported", "method": method })),
        }
        CallBox::from_value(Done, TD_Opaque)
    }
}

struct Done;

impl Call for Done {
    fn resume(&self) {}
}

#[derive(Clone, Default)]
struct Kept(Arc<Mutex<Value>>);

impl Sink for Kept {
    fn send(&self, _: Answer, json: RSlice<'_, u8>) -> Flow {
        *self.0.lock().unwrap() = parse(&json);
        Flow::Continue
    }
}

fn parse(json: &[u8]) -> Value {
    serde_json::from_slice(json).unwrap_or_default()
}

fn send(sink: &SinkBox, answer: Answer, json: Value) {
    sink.send(answer, json.to_string().as_bytes().into());
}
