//! Server-sent events, as JSON objects.

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream::BoxStream};
use serde_json::{Map, Value};
use sse_stream::SseByteStream;

use super::{Fault, json};

/// Several times the host's largest event, so that the host does the cutting and marks it.
const FRAME_BYTES: usize = 8 << 20;

pub(crate) enum Frame {
    /// An object whose `type` is text.
    Typed(Map<String, Value>),
    /// Too large, or not an event.
    Unreadable,
}

pub(crate) struct Frames(SseByteStream<BoxStream<'static, reqwest::Result<Bytes>>>);

impl Frames {
    pub(super) fn new(body: impl Stream<Item = reqwest::Result<Bytes>> + Send + 'static) -> Self {
        let mut sieve = Sieve::default();
        Self(SseByteStream::new(body.map_ok(move |chunk| sieve.pass(&chunk)).boxed()))
    }

    /// The end of the stream is a fault too. Dropping the call loses nothing.
    pub(crate) async fn next(&mut self) -> Result<Frame, Fault> {
        loop {
            let Some(Ok(block)) = self.0.next().await else {
                return Err(Fault::Broken("its event stream ended".to_owned()));
            };
            match block.data.filter(|data| !data.trim().is_empty()).map(|data| json::parse(&data)) {
                None => {}
                Some(Some(Value::Object(fields))) if fields.get("type").is_some_and(Value::is_string) => {
                    return Ok(Frame::Typed(fields));
                }
                Some(_) => return Ok(Frame::Unreadable),
            }
        }
    }
}

/// Stands before the parser, which buffers without a bound and gives up at invalid UTF-8. Every
/// replay would bring it to the same frame again, so such a frame has to be got past.
#[derive(Default)]
struct Sieve {
    line: Vec<u8>,
    line_is_started: bool,
    frame_bytes: usize,
    after_cr: bool,
}

impl Sieve {
    /// Gives the lines that `chunk` completes, as valid text and cut to the frame's allowance.
    fn pass(&mut self, chunk: &[u8]) -> Bytes {
        let mut lines = String::new();
        for piece in chunk.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            let ends_crlf = self.after_cr && piece == b"\n";
            self.after_cr = piece.ends_with(b"\r");
            if ends_crlf {
                continue;
            }
            let whole = piece.strip_suffix(b"\r").or(piece.strip_suffix(b"\n"));
            self.keep(whole.unwrap_or(piece));
            if whole.is_some() {
                self.end_line(&mut lines);
            }
        }
        lines.into()
    }

    fn keep(&mut self, text: &[u8]) {
        self.line_is_started |= !text.is_empty();
        let room = FRAME_BYTES.saturating_sub(self.frame_bytes + self.line.len());
        self.line.extend_from_slice(&text[..text.len().min(room)]);
    }

    fn end_line(&mut self, lines: &mut String) {
        let line = std::mem::take(&mut self.line);
        if !std::mem::take(&mut self.line_is_started) {
            self.frame_bytes = 0;
            lines.push('\n');
        } else if !line.is_empty() && !line.starts_with(b":") {
            self.frame_bytes += line.len();
            lines.push_str(&String::from_utf8_lossy(&line));
            lines.push('\n');
        }
    }
}
