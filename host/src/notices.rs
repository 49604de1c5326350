//! The host's recent notices, and their live feed.

use std::collections::VecDeque;

use futures_util::{Stream, stream};
use parking_lot::Mutex;
use tokio::sync::broadcast::{self, error::RecvError};

use crate::{Notice, Timestamp};

const KEPT: usize = 256;

#[derive(Debug)]
pub(crate) struct Notices {
    recent: Mutex<VecDeque<Notice>>,
    live: broadcast::Sender<Notice>,
}

impl Default for Notices {
    fn default() -> Self {
        Self { recent: Mutex::default(), live: broadcast::Sender::new(KEPT) }
    }
}

impl Notices {
    /// Announces good news. `message` holds no secret.
    pub(crate) fn info(&self, id: &str, runtime_id: Option<&str>, message: String) {
        tracing::info!(notice = id, runtime = runtime_id, "{message}");
        self.keep(id, runtime_id, message);
    }

    /// Announces trouble. `message` holds no secret.
    pub(crate) fn warn(&self, id: &str, runtime_id: Option<&str>, message: String) {
        tracing::warn!(notice = id, runtime = runtime_id, "{message}");
        self.keep(id, runtime_id, message);
    }

    /// Oldest first.
    pub(crate) fn recent(&self) -> Vec<Notice> {
        self.recent.lock().iter().cloned().collect()
    }

    /// The recent notices, then each new one. A reader that falls far behind skips ahead.
    pub(crate) fn follow(&self) -> impl Stream<Item = Notice> + Send + use<> {
        let recent = self.recent.lock();
        stream::unfold((recent.clone(), self.live.subscribe()), |(mut past, mut live)| async move {
            loop {
                match past.pop_front() {
                    Some(notice) => return Some((notice, (past, live))),
                    None => match live.recv().await {
                        Ok(notice) => past.push_back(notice),
                        Err(RecvError::Lagged(_)) => {}
                        Err(RecvError::Closed) => return None,
                    },
                }
            }
        })
    }

    fn keep(&self, id: &str, runtime_id: Option<&str>, message: String) {
        let notice =
            Notice { id: id.to_owned(), message, at: Timestamp::now(), runtime_id: runtime_id.map(Into::into) };
        let mut recent = self.recent.lock();
        if recent.len() == KEPT {
            recent.pop_front();
        }
        recent.push_back(notice.clone());
        self.live.send(notice).ok();
    }
}
