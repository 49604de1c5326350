//! The one thread that writes. Whatever queued up during a commit shares the next.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::{Semaphore, broadcast, oneshot};

use crate::journal::{Result, Signal, Unavailable};

const LARGEST_GROUP: usize = 512;
const LONGEST_QUEUE: usize = 4096;

/// How often to look for other processes' commits.
const FOREIGN_POLL: Duration = Duration::from_millis(50);

trait Job: Send {
    fn apply(&mut self, connection: &Connection) -> rusqlite::Result<()>;
    fn finish(self: Box<Self>, committed: &Result<()>);
}

struct Write<F, T> {
    work: Option<F>,
    value: Option<T>,
    reply: oneshot::Sender<Result<T>>,
}

impl<F: FnOnce(&Connection) -> rusqlite::Result<T> + Send, T: Send> Job for Write<F, T> {
    fn apply(&mut self, connection: &Connection) -> rusqlite::Result<()> {
        self.value = self.work.take().map(|work| work(connection)).transpose()?;
        Ok(())
    }

    fn finish(self: Box<Self>, committed: &Result<()>) {
        let Self { value, reply, .. } = *self;
        reply.send(committed.clone().and_then(|()| value.ok_or_else(Unavailable::stopped))).ok();
    }
}

enum Order {
    Write(Box<dyn Job>),
    /// The sender is dropped once the file is closed.
    Close(oneshot::Sender<()>),
}

pub(super) struct Writer {
    orders: mpsc::Sender<Order>,
    /// Bounds `orders`, and is fair, so writes are applied in the order that they were asked for.
    room: Semaphore,
}

impl Writer {
    pub(super) fn start(connection: Connection, signals: broadcast::Sender<Signal>) -> std::io::Result<Self> {
        let (orders, queue) = mpsc::channel();
        thread::Builder::new().name("hostler-journal".to_owned()).spawn(move || serve(connection, &queue, &signals))?;
        Ok(Self { orders, room: Semaphore::new(LONGEST_QUEUE) })
    }

    /// Does `work` in a transaction, and returns once that is synced. An error fails every write in
    /// the group, so `work` reports a conflict as a value, before it has written anything.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let _place = self.room.acquire().await.map_err(|_| Unavailable::stopped())?;
        let (reply, value) = oneshot::channel();
        self.orders
            .send(Order::Write(Box::new(Write { work: Some(work), value: None, reply })))
            .map_err(|_| Unavailable::stopped())?;
        value.await.map_err(|_| Unavailable::stopped())?
    }

    pub(super) async fn close(&self) {
        let (closing, closed) = oneshot::channel();
        self.orders.send(Order::Close(closing)).ok();
        closed.await.ok();
    }
}

fn serve(mut connection: Connection, queue: &mpsc::Receiver<Order>, signals: &broadcast::Sender<Signal>) {
    let mut foreign = ForeignWrites::new(&connection);
    let mut group = Vec::new();
    let mut closing = None;
    while closing.is_none() {
        let first = match queue.recv_timeout(FOREIGN_POLL) {
            Ok(order) => Some(order),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => break,
        };
        for order in first.into_iter().chain(queue.try_iter()).take(LARGEST_GROUP) {
            match order {
                Order::Write(job) => group.push(job),
                Order::Close(waiting) => closing = Some(waiting),
            }
        }
        if !group.is_empty() {
            let committed = commit(&mut connection, &mut group).map_err(Unavailable::because);
            group.drain(..).for_each(|job| job.finish(&committed));
        }
        if foreign.happened(&connection) {
            signals.send(Signal::Anything).ok();
        }
    }
    // Erased secrets linger in the log's old frames until it is emptied.
    connection.busy_timeout(Duration::from_secs(1)).ok();
    connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").ok();
    drop(connection);
    drop(closing);
}

fn commit(connection: &mut Connection, group: &mut [Box<dyn Job>]) -> rusqlite::Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    group.iter_mut().try_for_each(|job| job.apply(&transaction))?;
    transaction.commit()
}

/// SQLite counts the commits of other connections.
struct ForeignWrites {
    count: Option<i64>,
    looked_at: Instant,
}

impl ForeignWrites {
    fn new(connection: &Connection) -> Self {
        let count = connection.pragma_query_value(None, "data_version", |row| row.get(0)).ok();
        Self { count, looked_at: Instant::now() }
    }

    fn happened(&mut self, connection: &Connection) -> bool {
        self.looked_at.elapsed() >= FOREIGN_POLL && std::mem::replace(self, Self::new(connection)).count != self.count
    }
}
