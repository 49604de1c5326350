//! Sends a provider's `tracing` events to the host's log.

use std::{
    fmt::{self, Write},
    sync::{Arc, OnceLock},
};

use abi_stable::{sabi_trait::TD_Opaque, std_types::RSlice};
use hostler_abi::{Answer, EndpointBox, Flow, Sink, SinkBox};
use tracing::{
    Event, Metadata, Subscriber,
    field::{Field, Visit},
    level_filters::LevelFilter,
    span,
};

use super::wire::{self, LogLine};

pub(super) struct Forwarder {
    host: EndpointBox,
    level: LevelFilter,
}

impl Forwarder {
    pub(super) fn new(host: EndpointBox) -> Self {
        let level = Arc::new(OnceLock::new());
        let sink = SinkBox::from_value(LevelSink(level.clone()), TD_Opaque);
        host.call(wire::LOG_LEVEL.into(), b"{}"[..].into(), sink);
        Self { host, level: level.get().copied().unwrap_or(LevelFilter::INFO) }
    }
}

impl Subscriber for Forwarder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        !metadata.is_span() && *metadata.level() <= self.level
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.level)
    }

    fn event(&self, event: &Event<'_>) {
        let mut text = Text::default();
        event.record(&mut text);
        let line = LogLine {
            level: event.metadata().level().as_str().to_lowercase(),
            target: event.metadata().target().to_owned(),
            message: text.message + &text.fields,
        };
        if let Ok(json) = wire::encode(&line) {
            self.host.call(wire::LOG.into(), json.as_slice().into(), wire::discard());
        }
    }

    // Spans are never enabled.
    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

struct LevelSink(Arc<OnceLock<LevelFilter>>);

impl Sink for LevelSink {
    fn send(&self, _: Answer, json: RSlice<'_, u8>) -> Flow {
        if let Some(level) = wire::answer::<String>(&json).ok().and_then(|level| level.parse().ok()) {
            self.0.set(level).ok();
        }
        Flow::Continue
    }
}

#[derive(Default)]
struct Text {
    message: String,
    fields: String,
}

impl Visit for Text {
    // Unescaped, so that the host still recognises a secret in it.
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        match field.name() {
            "message" => write!(self.message, "{value:?}"),
            name => write!(self.fields, " {name}={value:?}"),
        }
        .ok();
    }
}
