use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use tokio::sync::{Notify, mpsc};

use crate::message::{Assignment, Chunk};

/// What a message weighs in the scheduler beside its frame. Without it, a read-ahead of tiny messages
/// would not fit the part of the buffer that is kept for it.
const ROW_BYTES: usize = 256;

/// What a source tells its pipeline.
pub enum Event {
    /// Chunks of this partition follow.
    Assigned {
        assignment: Assignment,
        topic: String,
        partition: i32,
    },
    Chunk(Chunk, Credit),
    /// The chunks that follow begin where [`super::Source::unread`] asked.
    Unread(Assignment),
    /// The assignment is to end: the pipeline drains it, then calls [`super::Source::release`].
    Revoking(Assignment),
    /// The assignment has ended, and nothing more can be acknowledged under it.
    Lost(Assignment),
    /// The source cannot go on.
    Failed(anyhow::Error),
}

/// Carries a source's events, and bounds how far it reads ahead.
#[derive(Clone)]
pub struct Feed {
    events: mpsc::UnboundedSender<Event>,
    window: Arc<Window>,
}

struct Window {
    limit: usize,
    used: AtomicUsize,
    freed: Notify,
}

/// A chunk's share of the read-ahead, given back when dropped.
pub struct Credit {
    window: Arc<Window>,
    bytes: usize,
}

impl Feed {
    pub fn new(read_ahead: usize) -> (Self, mpsc::UnboundedReceiver<Event>) {
        let (events, receiver) = mpsc::unbounded_channel();
        let window = Arc::new(Window {
            limit: read_ahead,
            used: AtomicUsize::new(0),
            freed: Notify::new(),
        });
        (Self { events, window }, receiver)
    }

    /// Begins an assignment.
    pub fn assign(&self, topic: &str, partition: i32) -> Assignment {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let assignment = Assignment(NEXT.fetch_add(1, Ordering::Relaxed));
        self.send(Event::Assigned {
            assignment,
            topic: topic.to_owned(),
            partition,
        });
        assignment
    }

    /// Hands over a chunk, whether or not there is room for it, and returns the room that it takes.
    pub fn deliver(&self, chunk: Chunk) -> usize {
        let bytes = chunk.size() + chunk.rows.len() * ROW_BYTES;
        self.window.used.fetch_add(bytes, Ordering::AcqRel);
        let window = self.window.clone();
        self.send(Event::Chunk(chunk, Credit { window, bytes }));
        bytes
    }

    pub fn send(&self, event: Event) {
        // A pipeline that has stopped listening has no use for it.
        let _ = self.events.send(event);
    }

    pub fn is_closed(&self) -> bool {
        self.events.is_closed()
    }

    /// The size to aim for in a chunk.
    pub fn chunk_bytes(&self) -> usize {
        self.window.limit / 8
    }

    pub fn has_room(&self) -> bool {
        self.window.used.load(Ordering::Acquire) < self.window.limit
    }

    /// Returns once there is room. Any number of tasks may wait.
    pub async fn room(&self) {
        loop {
            let freed = self.window.freed.notified();
            if self.has_room() {
                return;
            }
            freed.await;
        }
    }
}

impl Drop for Credit {
    fn drop(&mut self) {
        let before = self.window.used.fetch_sub(self.bytes, Ordering::AcqRel);
        if before >= self.window.limit {
            self.window.freed.notify_waiters();
        }
    }
}
