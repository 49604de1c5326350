//! Replies that come before the end of their request's body.
//!
//! hyper closes the connection after such a reply without saying so, and a client that keeps the
//! connection for its next request loses that one.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
};

use axum::{
    http::{HeaderValue, header::CONNECTION},
    response::Response,
};
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};

/// Whether a connection's latest body has more to be read.
#[derive(Clone, Default)]
pub(super) struct Unread(Arc<AtomicBool>);

impl Unread {
    pub(super) fn watch(&self, body: Incoming) -> Watched {
        self.0.store(!body.is_end_stream(), Relaxed);
        Watched { body, unread: self.clone() }
    }

    pub(super) fn has_more(&self) -> bool {
        self.0.load(Relaxed)
    }

    pub(super) fn warn_of_close(&self, mut response: Response) -> Response {
        if self.has_more() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }
}

pub(super) struct Watched {
    body: Incoming,
    unread: Unread,
}

impl Body for Watched {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(cx));
        if frame.is_none() {
            self.unread.0.store(false, Relaxed);
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
