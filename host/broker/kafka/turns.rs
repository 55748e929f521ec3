//! Makes the partitions of a backlog take turns.
//!
//! librdkafka starts again from its first partition whenever its queue has been full, so one
//! partition's backlog would starve the others. It also skips a partition whose queue is full. So
//! there are two queues, and a partition that has had its turn moves to the one that is read next.

use std::cell::Cell;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::Notify;

use super::Consumer;
use super::native::{Message, Queue};
use super::voice::PartitionId;

pub struct Turns {
    queues: [Queue; 2],
    round: Cell<usize>,
}

impl Turns {
    /// `wake` is notified when there is something to [`take`](Self::take).
    pub fn new(consumer: &Arc<Consumer>, wake: &Arc<Notify>) -> Self {
        Self {
            queues: [(); 2].map(|()| Queue::new(consumer.clone()).waking(wake.clone())),
            round: Cell::new(0),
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
        self.queue(0).consume(most)
    }

    /// What is fetched of the partition from now on waits for the next round.
    pub fn end_turn(&self, (topic, partition): &PartitionId) -> Result<()> {
        self.queue(1).collect(topic, *partition)
    }

    /// The messages that have been fetched and not taken.
    pub fn len(&self) -> usize {
        self.queues.iter().map(Queue::len).sum()
    }

    fn queue(&self, rounds_ahead: usize) -> &Queue {
        &self.queues[(self.round.get() + rounds_ahead) % 2]
    }
}
