//! The partitions that a consumer holds.

mod run;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use rdkafka::TopicPartitionList;
use rdkafka::consumer::Consumer as _;
use tokio::sync::Notify;

use super::fetches::Fetches;
use super::marks::Marks;
use super::native::Message;
use super::pauses::Pauses;
use super::turns::Turns;
use super::voice::PartitionId;
use super::{Consumer, PATIENCE, offsets};
use crate::broker::{Event, Feed, Visitor};
use crate::message::{Assignment, Clock, Position, Time};
use run::Run;

const MOST_ROWS: usize = 2048;

pub struct Partitions {
    pub held: BTreeMap<PartitionId, Partition>,
    pub pauses: Pauses,
    consumer: Arc<Consumer>,
    pub fetched: Turns,
    fetches: Fetches,
    feed: Feed,
    /// How many messages to take at once, going by the size of the last ones.
    rows: usize,
}

pub struct Partition {
    pub tenure: Tenure,
    /// What the tenure began with.
    pub restored: Marks,
    pub marks: Marks,
    /// Whether the broker has `marks`, or is being sent them.
    pub committed: bool,
    /// The offset that should come next.
    pub next: u64,
    /// Nothing from here on is delivered.
    pub stop: u64,
    /// The bytes that its frames take beside their keys and values, on average.
    overhead: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tenure {
    Reading(Assignment),
    /// Until the pipeline releases it. With `redelivers`, it then rests until a message is due.
    Draining {
        assignment: Assignment,
        redelivers: bool,
    },
    /// Unless it is revoked first, a new tenure begins then.
    Resting {
        until: Time,
    },
}

impl Partition {
    pub fn assignment(&self) -> Option<Assignment> {
        match self.tenure {
            Tenure::Reading(assignment) | Tenure::Draining { assignment, .. } => Some(assignment),
            Tenure::Resting { .. } => None,
        }
    }

    pub fn visit_if_resting(&mut self, (topic, partition): &PartitionId, visitor: &Visitor) {
        let Tenure::Resting { until } = &mut self.tenure else {
            return;
        };
        for (offset, standing) in self.marks.standings_mut() {
            let due = standing.due;
            visitor(&format_args!("{topic}/{partition}@{offset}"), standing);
            if standing.due < due {
                (*until, self.committed) = (standing.due.min(*until), false);
            }
        }
    }

    /// Begins a tenure from `marks`.
    pub fn begin(&mut self, (topic, partition): &PartitionId, feed: &Feed) {
        self.tenure = Tenure::Reading(feed.assign(topic, *partition));
        self.restored = self.marks.clone();
        self.next = self.marks.base;
    }
}

impl Partitions {
    /// `wake` is notified when there is something to [`pull`](Self::pull).
    pub fn new(consumer: Arc<Consumer>, feed: Feed, wake: Arc<Notify>) -> Self {
        let fetched = Turns::new(&consumer, &wake);
        Self {
            held: BTreeMap::new(),
            pauses: Pauses::new(consumer.clone()),
            fetches: Fetches::new(consumer.clone()),
            consumer,
            fetched,
            feed,
            rows: 16,
        }
    }

    /// Begins each partition, and returns the list to assign.
    pub fn add(&mut self, partitions: Vec<(PartitionId, Marks)>) -> Result<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        for (id, marks) in partitions {
            self.fetched.join(&id)?;
            offsets::add(&mut list, &id, offsets::at(marks.base), "");
            self.hold(id, marks);
        }
        Ok(list)
    }

    /// Begins a partition that was assigned paused. False if librdkafka cannot seek in it yet.
    pub fn begin_late(&mut self, id: &PartitionId, marks: &Marks) -> bool {
        let first = offsets::at(marks.base);
        let sought = self.consumer.seek(&id.0, id.1, first, PATIENCE).is_ok();
        if sought {
            self.pauses.set(id, false);
            self.hold(id.clone(), marks.clone());
        }
        sought
    }

    fn hold(&mut self, id: PartitionId, marks: Marks) {
        let mut partition = Partition {
            tenure: Tenure::Resting { until: Time(0) },
            restored: Marks::default(),
            marks,
            committed: false,
            next: 0,
            stop: u64::MAX,
            overhead: 128,
        };
        partition.begin(&id, &self.feed);
        self.held.insert(id, partition);
    }

    pub fn find(&mut self, assignment: Assignment) -> Option<(PartitionId, &mut Partition)> {
        let found = self
            .held
            .iter_mut()
            .find(|(_, it)| it.assignment() == Some(assignment));
        found.map(|(id, partition)| (id.clone(), partition))
    }

    /// Reads rested partitions again, from their first unsettled message.
    pub fn rewind(&mut self) -> Result<()> {
        let now = Clock::System.now();
        for (id, partition) in &mut self.held {
            if matches!(partition.tenure, Tenure::Resting { until } if until <= now) {
                let first = offsets::at(partition.marks.base);
                self.consumer
                    .seek(&id.0, id.1, first, PATIENCE)
                    .context("seeking back")?;
                self.pauses.set(id, false);
                partition.begin(id, &self.feed);
            }
        }
        Ok(())
    }

    /// Reads again from `from`, within the same tenure.
    pub fn unread(&mut self, assignment: Assignment, from: Position) -> Result<()> {
        if let Some(((topic, index), partition)) = self.find(assignment)
            && partition.tenure == Tenure::Reading(assignment)
        {
            partition.next = from.0;
            self.consumer
                .seek(&topic, index, offsets::at(from.0), PATIENCE)
                .context("seeking back")?;
            self.feed.send(Event::Unread(assignment));
        }
        Ok(())
    }

    /// librdkafka pauses every partition for a rebalance, from its own thread. If that falls within a
    /// pull, it would resume at the start of that pull.
    pub fn hold_places(&self) {
        for (id, partition) in self
            .held
            .iter()
            .filter(|(_, it)| it.next > it.restored.base)
        {
            let _ = self
                .consumer
                .seek(&id.0, id.1, offsets::at(partition.next), Duration::ZERO);
        }
    }

    /// Delivers some of what has been fetched. False if there is nothing.
    pub fn pull(&mut self) -> Result<bool> {
        let messages = self.fetched.take(self.rows);
        let (mut bytes, left) = (0, self.fetched.len());
        for run in messages.chunk_by(Message::same_partition) {
            let id = (run[0].topic().into_owned(), run[0].partition());
            if let Some(partition) = self.held.get_mut(&id) {
                let (consumer, feed) = (&*self.consumer, &self.feed);
                bytes += Run {
                    id: &id,
                    partition,
                    consumer,
                    feed,
                }
                .deliver(run)?;
                if left > 0 || bytes >= self.feed.chunk_bytes() {
                    self.fetched.end_turn(&id)?;
                }
            }
        }
        self.fetches.note(&messages, bytes, left);
        if let Some(rows) = (self.feed.chunk_bytes() * messages.len()).checked_div(bytes) {
            self.rows = rows.clamp(1, MOST_ROWS.min(2 * self.rows));
        }
        Ok(left > 0 || !messages.is_empty())
    }
}

pub fn report_loss((topic, partition): &PartitionId, from: u64, start: u64) {
    let (to, lost) = (start - 1, start - from);
    tracing::error!(
        topic,
        partition,
        from,
        to,
        lost,
        "the broker deleted messages that were not settled"
    );
}
