//! The partitions that a consumer holds, and the turning of their messages into chunks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rdkafka::TopicPartitionList;
use rdkafka::consumer::Consumer as _;
use rdkafka::types::RDKafkaErrorCode;
use tokio::sync::Notify;

use super::fetches::Fetches;
use super::marks::{Mark, Marks};
use super::native::{self, Message};
use super::pauses::Pauses;
use super::turns::Turns;
use super::voice::PartitionId;
use super::{Consumer, PATIENCE, headers, offsets};
use crate::broker::{Event, Feed, Visitor};
use crate::message::{
    Assignment, Chunk, Clock, Frame, Headers, KeyHash, LARGEST_MESSAGE, Position, Time,
};

const MOST_ROWS: usize = 2048;

pub struct Partitions {
    pub held: BTreeMap<PartitionId, Partition>,
    pub pauses: Pauses,
    consumer: Arc<Consumer>,
    fetched: Turns,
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
        Ok(list)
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
                if left > 0 {
                    self.fetched.end_turn(&id)?;
                }
                let (consumer, feed) = (&*self.consumer, &self.feed);
                bytes += Run {
                    id: &id,
                    partition,
                    consumer,
                    feed,
                }
                .deliver(run)?;
            }
        }
        self.fetches.note(&messages, bytes, left);
        if let Some(rows) = (self.feed.chunk_bytes() * messages.len()).checked_div(bytes) {
            self.rows = rows.clamp(1, MOST_ROWS.min(2 * self.rows));
        }
        Ok(left > 0 || !messages.is_empty())
    }
}

/// Messages in a row from one partition.
struct Run<'a> {
    id: &'a PartitionId,
    partition: &'a mut Partition,
    consumer: &'a Consumer,
    feed: &'a Feed,
}

impl Run<'_> {
    /// Returns the bytes delivered.
    fn deliver(&mut self, messages: &[Message]) -> Result<usize> {
        let Tenure::Reading(assignment) = self.partition.tenure else {
            return Ok(0);
        };
        let content: usize = messages.iter().map(content_size).sum();
        let room = content + messages.len() * (self.partition.overhead + 4);
        let mut chunk = Chunk::new(assignment, messages.len(), room);
        // What comes before a message that cannot be read is delivered all the same.
        let filled = self.fill(&mut chunk, messages);
        if chunk.rows.len() == messages.len() {
            self.partition.overhead = (chunk.frames.len() - content) / messages.len();
        }
        chunk.end = Position(self.partition.next);
        let bytes = self.feed.deliver(chunk);
        filled.map(|()| bytes)
    }

    fn fill(&mut self, chunk: &mut Chunk, messages: &[Message]) -> Result<()> {
        let mut headers = Vec::new();
        for message in messages {
            let at_end = match message.error() {
                None => false,
                Some(RDKafkaErrorCode::PartitionEOF) => true,
                Some(error) => {
                    self.weigh(error, message)?;
                    continue;
                }
            };
            let offset = message.offset().cast_unsigned();
            if offset < self.partition.next {
                if at_end && self.log_reaches_next() {
                    // This news can be overtaken when a partition changes queues.
                    continue;
                }
                self.start_over(chunk.assignment, offset);
                break;
            }
            if offset > self.partition.next {
                self.explain_gap();
            }
            if !at_end && offset < self.partition.stop {
                self.push(message, &mut headers, chunk)?;
            }
            self.partition.next = offset + u64::from(!at_end);
        }
        Ok(())
    }

    #[inline]
    fn push(&self, message: &Message, headers: &mut Vec<u8>, chunk: &mut Chunk) -> Result<()> {
        let (offset, key) = (
            message.offset().cast_unsigned(),
            message.key().map(KeyHash::of),
        );
        let Mark::Open(standing) = self.partition.restored.mark(offset, key) else {
            return Ok(());
        };
        let ((topic, partition), stored) = (self.id, message.stored_headers());
        let size = content_size(message) + stored.len();
        ensure!(
            size <= LARGEST_MESSAGE,
            "cannot read `{topic}` partition {partition} at offset {offset}: the message is {size} \
             bytes, and the limit is {} MiB",
            LARGEST_MESSAGE >> 20
        );
        headers.clear();
        if headers::pack(stored, headers).is_none() {
            bail!("cannot read the headers at offset {offset} of `{topic}` partition {partition}");
        }
        let (timestamp_ms, clock) = message.timestamp();
        let frame = Frame {
            clock,
            partition: self.id.1,
            offset: message.offset(),
            timestamp_ms,
            topic: self.id.0.as_bytes(),
            key: message.key(),
            value: message.value(),
            headers: Headers::new(headers),
            ..Frame::default()
        };
        chunk.push(Position(offset), key, &frame, standing);
        Ok(())
    }

    /// librdkafka retries most errors, but steps over a batch that it cannot decode.
    fn weigh(&self, error: RDKafkaErrorCode, message: &Message) -> Result<()> {
        use RDKafkaErrorCode::*;
        let ((topic, partition), next) = (self.id, self.partition.next);
        let why = String::from_utf8_lossy(message.value().unwrap_or_default());
        let what = format!("cannot read `{topic}` partition {partition} at offset {next}: {why}");
        match error {
            BadCompression => bail!(
                "{what}; the batch is damaged, or unpacks past the limit of {} MiB",
                LARGEST_MESSAGE >> 20
            ),
            BadMessage | NotImplemented | Underflow => bail!(what),
            _ => self.consumer.context().voice.warn(&what),
        }
        Ok(())
    }

    fn log_reaches_next(&self) -> bool {
        native::log_end(self.consumer, &self.id.0, self.id.1) >= Some(self.partition.next)
    }

    /// Compaction and transactions leave gaps too, but only deletion moves the log's start.
    fn explain_gap(&self) {
        let start = native::log_start(self.consumer, &self.id.0, self.id.1);
        if let Some(start) = start.filter(|&start| start > self.partition.next) {
            report_loss(self.id, self.partition.next, start);
        }
    }

    /// What is unsettled before the cut is still in the log, so the next tenure begins with that.
    fn start_over(&mut self, assignment: Assignment, offset: u64) {
        let ((topic, partition), expected) = (self.id, self.partition.next);
        tracing::error!(
            topic,
            partition,
            expected,
            offset,
            "the log was cut short; reading it again"
        );
        self.feed.send(Event::Lost(assignment));
        self.partition.marks.cut_at(offset);
        self.partition.committed = false;
        self.partition.tenure = Tenure::Resting { until: Time(0) };
    }
}

#[inline]
fn content_size(message: &Message) -> usize {
    let length = |bytes: Option<&[u8]>| bytes.map_or(0, <[u8]>::len);
    length(message.key()) + length(message.value())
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
