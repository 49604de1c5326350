use std::fmt;

use futures_util::{StreamExt, stream::BoxStream};
use reqwest::RequestBuilder;
use serde_json::Value;
use sse_stream::{Sse, SseByteStream};

use crate::in_time;

/// An open stream of server-sent events, each of which holds JSON.
pub struct EventStream {
    frames: BoxStream<'static, Sse>,
}

impl EventStream {
    /// Sends a request from [`Api::request`](crate::Api::request), and returns once the stream has begun.
    pub async fn open(request: RequestBuilder) -> Self {
        let response =
            in_time("a stream", request.header("accept", "text/event-stream").send()).await.expect("a reply");
        assert_eq!(response.status(), 200, "{:?}", response.text().await);
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        let frames = SseByteStream::new(response.bytes_stream()).scan((), |(), frame| std::future::ready(frame.ok()));
        Self { frames: frames.fuse().boxed() }
    }

    /// The next event; `None` once the stream has closed or broken.
    pub async fn next(&mut self) -> Option<Value> {
        loop {
            let Sse { id, data, .. } = in_time("an event", self.frames.next()).await?;
            let Some(data) = data else { continue };
            let event: Value = serde_json::from_str(&data).unwrap_or_else(|error| panic!("{error}: {data}"));
            assert_eq!(id, event.get("seq").map(Value::to_string), "the id of {event}");
            return Some(event);
        }
    }

    /// Skips to the next event of this `type`.
    pub async fn until(&mut self, kind: &str) -> Value {
        self.find(|event| event["type"] == kind).await
    }

    /// Skips to the next event that fits.
    pub async fn find(&mut self, fits: impl Fn(&Value) -> bool) -> Value {
        let mut skipped = Vec::new();
        loop {
            match self.next().await {
                Some(event) if fits(&event) => return event,
                Some(event) => skipped.push(event),
                None => panic!("the stream ended without that event, after {:#}", Value::from(skipped)),
            }
        }
    }

    /// Every event from here to the stream's end.
    pub async fn rest(mut self) -> Vec<Value> {
        let mut events = Vec::new();
        while let Some(event) = self.next().await {
            events.push(event);
        }
        events
    }
}

impl fmt::Debug for EventStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventStream").finish_non_exhaustive()
    }
}
