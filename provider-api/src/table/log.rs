//! One run's events, kept for replay within a bound.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

use crate::Event;

/// Past this many bytes, events that every subscriber has read are dropped, and the run waits.
const RETAINED_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Log {
    events: VecDeque<(Event, usize)>,
    /// The position of `events[0]` among all of the run's events.
    first: usize,
    bytes: usize,
    /// Each subscriber's next position.
    cursors: HashMap<u64, usize>,
    next_subscriber: u64,
}

impl Log {
    pub(super) fn push(&mut self, event: Event) {
        let bytes = 128 + event.fields.iter().map(|(key, value)| key.len() + weigh(value)).sum::<usize>();
        self.bytes += bytes;
        self.events.push_back((event, bytes));
    }

    pub(super) fn last(&self) -> Option<&Event> {
        self.events.back().map(|(event, _)| event)
    }

    /// Drops what it must and may, and says whether another event fits.
    pub(super) fn make_room(&mut self) -> bool {
        if self.bytes >= RETAINED_BYTES {
            let read_by_all = self.cursors.values().copied().min().unwrap_or(self.first);
            while self.bytes >= RETAINED_BYTES / 2 && self.first < read_by_all {
                self.bytes -= self.events.pop_front().map_or(0, |(_, bytes)| bytes);
                self.first += 1;
            }
        }
        self.bytes < RETAINED_BYTES
    }

    pub(super) fn subscribe(&mut self) -> u64 {
        self.next_subscriber += 1;
        self.cursors.insert(self.next_subscriber, self.first);
        self.next_subscriber
    }

    pub(super) fn unsubscribe(&mut self, subscriber: u64) {
        self.cursors.remove(&subscriber);
    }

    pub(super) fn next(&mut self, subscriber: u64) -> Option<Event> {
        let cursor = self.cursors.get_mut(&subscriber)?;
        let (event, _) = self.events.get(*cursor - self.first)?;
        *cursor += 1;
        Some(event.clone())
    }
}

fn weigh(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(weigh).sum(),
            Value::Object(fields) => fields.iter().map(|(key, value)| key.len() + weigh(value)).sum(),
            _ => 0,
        }
}
