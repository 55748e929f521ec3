//! Makes the partitions of a backlog take turns.
//!
//! librdkafka starts again from its first partition whenever its queue has been full, so one
//! partition's backlog would starve the others. It also skips a partition whose queue is full. So
//! there are two queues, and a partition that has had its turn moves to the one that is read next.

mod pace;

use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::Notify;

use super::Consumer;
use super::native::{self, Message, Queue};
use super::voice::PartitionId;
use pace::Pace;

const FETCH_WAIT: &CStr = c"fetch.wait.max.ms";

pub struct Turns {
    queues: [Queue; 2],
    round: Cell<usize>,
    consumer: Arc<Consumer>,
    pace: RefCell<Pace>,
    wait_ms: usize,
}

impl Turns {
    /// `wake` is notified when there is something to [`take`](Self::take).
    pub fn new(consumer: &Arc<Consumer>, wake: &Arc<Notify>) -> Self {
        let wait_ms = native::setting(&**consumer, FETCH_WAIT);
        Self {
            queues: [(); 2].map(|()| Queue::new(consumer.clone()).waking(wake.clone())),
            round: Cell::new(0),
            consumer: consumer.clone(),
            pace: RefCell::new(Pace::new(Duration::from_millis(wait_ms as u64))),
            wait_ms,
        }
    }

    /// Must come before each assignment of the partition.
    pub fn join(&self, (topic, partition): &PartitionId) -> Result<()> {
        self.queue(0).collect(topic, *partition)
    }

    /// A round ends only when its queue is empty, which keeps each partition's messages in order.
    pub fn take(&self, most: usize) -> Vec<Message<'_>> {
        if self.queue(0).is_empty() {
            self.round.set(1 - self.round.get());
        }
        let messages = self.queue(0).consume(most);
        if messages.is_empty() {
            self.pace.borrow_mut().run_dry();
        }
        messages
    }

    /// What is fetched of the partition from now on waits for the next round.
    pub fn end_turn(&self, (topic, partition): &PartitionId) -> Result<()> {
        self.pace.borrow_mut().end_turn(Instant::now());
        self.queue(1).collect(topic, *partition)
    }

    pub fn fit_wait(&mut self) {
        let wait_ms = self.pace.get_mut().wait(Instant::now()).as_millis() as usize;
        if std::mem::replace(&mut self.wait_ms, wait_ms) != wait_ms {
            native::change_setting(&*self.consumer, FETCH_WAIT, wait_ms);
        }
    }

    /// The messages that have been fetched and not taken.
    pub fn len(&self) -> usize {
        self.queues.iter().map(Queue::len).sum()
    }

    fn queue(&self, rounds_ahead: usize) -> &Queue {
        &self.queues[(self.round.get() + rounds_ahead) % 2]
    }
}
