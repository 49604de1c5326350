//! The plugin's export, with a layer below the API crate for the faults that break the protocol.

use std::thread;

use abi_stable::{
    library::{CheckTypeLayout, LibHeader, RootModuleResult},
    sabi_trait::TD_Opaque,
    std_types::{RResult, RSlice, RStr, RString},
};
use hostler_abi::{Answer, CallBox, Endpoint, EndpointBox, Plugin, PluginBox, RootRef, SinkBox};
use hostler_provider_api::{
    Error,
    plugin::{self, wire},
};
use serde_json::{Value, json};

// SAFETY: `root` returns a `RootRef`.
#[unsafe(export_name = "hostler_plugin")]
static HEADER: LibHeader = unsafe { LibHeader::from_constructor::<RootRef>(root, CheckTypeLayout::Yes) };

extern "C" fn root() -> RootModuleResult {
    plugin::root(|| plugin::root_of(load))
}

extern "C" fn load(host: EndpointBox) -> RResult<PluginBox, RString> {
    plugin::load_exported(crate::definition, host).map(|sound| PluginBox::from_value(Raw(sound), TD_Opaque))
}

struct Raw<Sound>(Sound);

impl Plugin for Raw<PluginBox> {
    fn manifest(&self) -> RString {
        if crate::label() == "broken-manifest" { "{\"type\":".into() } else { self.0.manifest() }
    }

    fn create(&self, entry: RSlice<'_, u8>, sink: SinkBox) -> EndpointBox {
        EndpointBox::from_value(Raw(self.0.create(entry, sink)), TD_Opaque)
    }
}

impl Endpoint for Raw<EndpointBox> {
    fn call(&self, method: RStr<'_>, params: RSlice<'_, u8>, sink: SinkBox) -> CallBox {
        let json: Value = wire::params(&params).unwrap_or_default();
        let send = move |sink: &SinkBox, answer, json: &str| sink.send(answer, json.as_bytes().into());
        match (method.as_str(), json["objective"].as_str().or(json["runId"].as_str()).unwrap_or_default()) {
            (wire::EXECUTE_AND_SUBSCRIBE, "broken-reply" | "no-reply" | "broken-event" | "ignore-wait") => {
                return wire::finish(sink, Err::<(), _>(Error::unsupported(method.as_str())));
            }
            (wire::EXECUTE, "broken-reply") => _ = send(&sink, Answer::Reply, "{\"runId\": "),
            (wire::EXECUTE, "no-reply") => {}
            (wire::EXECUTE | wire::STATUS, fault @ ("broken-event" | "ignore-wait")) => {
                return wire::finish(sink, Ok(json!({ "runId": fault, "status": "running" })));
            }
            (wire::SUBSCRIBE, "broken-event") => {
                send(&sink, Answer::Reply, "null");
                send(&sink, Answer::Event, "{\"type\": \"mess");
            }
            (wire::SUBSCRIBE, "ignore-wait") => {
                send(&sink, Answer::Reply, "null");
                let event = json!({ "type": "message", "content": "x".repeat(1 << 10) }).to_string();
                thread::spawn(move || (0..50_000).for_each(|_| _ = send(&sink, Answer::Event, &event)));
            }
            _ => return self.0.call(method, params, sink),
        }
        wire::finished()
    }
}
