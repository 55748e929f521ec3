//! The source of a replay's pipeline. Settling a message closes its letter.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Result, bail};
use async_trait::async_trait;
use futures::future::BoxFuture;

use super::Letter;
use super::claim::Closer;
use super::letter::Spot;
use crate::broker::{Feed, Redelivery, Source};
use crate::message::{Assignment, Chunk, Position, Progress, Stage, Standing, Unsettled};
use crate::pipeline::Plan;

#[derive(Clone)]
pub(super) struct LetterSource {
    feed: Feed,
    closer: Closer,
    /// A message that is past this recover step has its new letter.
    letter_step: Option<usize>,
    held: Arc<Mutex<Held>>,
}

#[derive(Default)]
struct Held {
    /// By dead-letter topic and partition.
    assignments: HashMap<(String, i32), Assignment>,
    unsettled: HashMap<(Assignment, Position), Spot>,
    closed: Closed,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Closed {
    pub settled: u64,
    /// They have their new letter, and a stop came before the rest of their recover steps.
    pub half_recovered: u64,
}

impl LetterSource {
    pub fn new(feed: Feed, closer: Closer, plan: &Plan) -> Self {
        Self {
            feed,
            closer,
            letter_step: plan.letter_step(),
            held: Arc::default(),
        }
    }

    /// Waits until the pipeline has room for it.
    pub async fn offer(&self, letter: Letter) {
        self.feed.room().await;
        let (spot, mut held) = (&letter.spot, self.held());
        let assignment = held.assignments.entry((spot.topic.clone(), spot.partition));
        let assignment =
            *assignment.or_insert_with(|| self.feed.assign(&spot.topic, spot.partition));
        let position = Position(spot.ordinal);
        let mut chunk = Chunk::new(assignment, 1, letter.frame.len());
        chunk.push(position, letter.key, &letter.message(), None);
        held.unsettled.insert((assignment, position), letter.spot);
        self.feed.deliver(chunk);
    }

    pub fn closed(&self) -> Closed {
        self.held().closed
    }

    pub fn is_settled(&self) -> bool {
        self.held().unsettled.is_empty()
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        self.held.lock().expect("no holder panics")
    }
}

#[async_trait]
impl Source for LetterSource {
    fn settle(&self, messages: &[(Assignment, Position)]) {
        let mut held = self.held();
        for message in messages {
            if let Some(spot) = held.unsettled.remove(message) {
                held.closed.settled += 1;
                self.closer.close(spot);
            }
        }
    }

    /// Partitions are read as one, and a full buffer holds them all back.
    fn pause(&self, _: Assignment, _: bool) {}

    fn redeliver(&self, _: Assignment, _: Position, _: &Standing) -> Redelivery {
        unreachable!("a replay's retries wait in memory")
    }

    /// What is not settled stays open, unless that would leave its message with two open letters.
    fn release(&self, progress: Progress) {
        let mut held = self.held();
        for Unsettled {
            position, standing, ..
        } in progress.unsettled
        {
            if let Some(Stage::Recover { step, .. }) = standing.map(|it| it.stage)
                && self.letter_step.is_some_and(|it| it < step as usize)
                && let Some(spot) = held.unsettled.remove(&(progress.assignment, position))
            {
                held.closed.half_recovered += 1;
                self.closer.close(spot);
            }
        }
    }

    fn is_idle(&self) -> BoxFuture<'static, Result<bool>> {
        Box::pin(async { bail!("a replay belongs to no group") })
    }

    async fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
