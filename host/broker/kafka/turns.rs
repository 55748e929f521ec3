//! Makes the partitions of a backlog take turns.
//!
//! librdkafka starts again from its first partition whenever its queue has been full, so one
//! partition's backlog would starve the others. It also skips a partition whose queue is full. So
//! there are two queues, and a partition that has had its turn moves to the one that is read next.

use std::cell::Cell;
use std::ffi::CStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::Notify;

use super::Consumer;
use super::native::{self, Message, Queue};
use super::voice::PartitionId;

const FETCH_WAIT: &CStr = c"fetch.wait.max.ms";

pub struct Turns {
    queues: [Queue; 2],
    round: Cell<usize>,
    consumer: Arc<Consumer>,
    /// As configured.
    longest_wait_ms: usize,
    wait_ms: usize,
    /// When a turn last ended, and the usual time from one such end to the next.
    pace: Cell<Option<(Instant, Duration)>>,
    /// If so, the time since then tells of the broker's pace, and not of the pipeline's.
    ran_dry: Cell<bool>,
}

impl Turns {
    /// `wake` is notified when there is something to [`take`](Self::take).
    pub fn new(consumer: &Arc<Consumer>, wake: &Arc<Notify>) -> Self {
        let longest_wait_ms = native::setting(&**consumer, FETCH_WAIT);
        Self {
            queues: [(); 2].map(|()| Queue::new(consumer.clone()).waking(wake.clone())),
            round: Cell::new(0),
            consumer: consumer.clone(),
            longest_wait_ms,
            wait_ms: longest_wait_ms,
            pace: Cell::new(None),
            ran_dry: Cell::new(false),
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
        self.ran_dry.update(|it| it || messages.is_empty());
        messages
    }

    /// What is fetched of the partition from now on waits for the next round.
    pub fn end_turn(&self, (topic, partition): &PartitionId) -> Result<()> {
        let longest = Duration::from_millis(self.longest_wait_ms as u64);
        let usual = match self.pace.get() {
            Some((last, usual)) if !self.ran_dry.take() => {
                (3 * usual + last.elapsed().min(longest)) / 4
            }
            _ => Duration::ZERO,
        };
        self.pace.set(Some((Instant::now(), usual)));
        self.queue(1).collect(topic, *partition)
    }

    /// A fetch may be left with only idle partitions, and the broker would then hold it while the
    /// others' turn comes. So behind a backlog it may hold one only as long as a chunk lasts.
    pub fn fit_wait(&mut self) {
        let Some((last, usual)) = self.pace.get() else {
            return;
        };
        let wait_ms = usual.max(last.elapsed()).as_millis() as usize;
        let wait_ms = wait_ms.max(1).min(self.longest_wait_ms);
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
