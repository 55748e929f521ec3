//! Turns fetched messages into chunks.

use anyhow::{Result, bail, ensure};
use rdkafka::consumer::Consumer as _;
use rdkafka::types::RDKafkaErrorCode;

use super::{Partition, Tenure, report_loss};
use crate::broker::kafka::marks::Mark;
use crate::broker::kafka::native::{self, Message};
use crate::broker::kafka::voice::PartitionId;
use crate::broker::kafka::{Consumer, headers};
use crate::broker::{Event, Feed};
use crate::message::{Assignment, Chunk, Frame, Headers, KeyHash, LARGEST_MESSAGE, Position, Time};

/// Messages in a row from one partition.
pub(super) struct Run<'a> {
    pub id: &'a PartitionId,
    pub partition: &'a mut Partition,
    pub consumer: &'a Consumer,
    pub feed: &'a Feed,
}

impl Run<'_> {
    /// Returns the bytes delivered.
    pub(super) fn deliver(&mut self, messages: &[Message]) -> Result<usize> {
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
