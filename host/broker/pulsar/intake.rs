//! Takes one partition's entries from the broker, and hands them on as chunks when there is room.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use hashbrown::HashMap;
use pulsar::proto::CommandFlow;
use pulsar::proto::base_command::Type;
use tokio::sync::OwnedSemaphorePermit;

use super::client::{Client, Partition};
use super::connection::Arrival;
use super::entry::{Entry, EntryId};
use super::link::Link;
use super::permits::Permits;
use super::schema::{self, SchemaId};
use super::unacked::{self, Unacked};
use crate::broker::Feed;
use crate::message::{Assignment, Chunk};

/// The bytes that are asked for ahead of the feed, for each topic.
pub const PREFETCH: usize = 4 << 20;

/// Reading cannot go past this entry.
#[derive(Debug, thiserror::Error)]
#[error("cannot read entry {id} of {partition}, which stays unacknowledged: {reason:#}")]
pub struct Unreadable {
    id: EntryId,
    partition: String,
    reason: anyhow::Error,
}

pub struct Intake {
    pub link: Link,
    pub partition: Partition,
    pub unacked: Unacked,
    pub paused: bool,
    client: Arc<Client>,
    permits: Permits,
    queue: VecDeque<Queued>,
    queued_bytes: usize,
    /// Follows all that is queued.
    unreadable: Option<Unreadable>,
    /// Set by an unreadable entry: no later one may overtake it.
    halted: bool,
    schemas: HashMap<Vec<u8>, Option<SchemaId>>,
}

struct Queued {
    entry: Entry,
    ack_set: Vec<i64>,
    size: usize,
    _hold: OwnedSemaphorePermit,
}

impl Intake {
    /// `siblings` is how many partitions share the topic's prefetch.
    pub fn new(client: Arc<Client>, link: Link, partition: Partition, siblings: usize) -> Self {
        Self {
            link,
            partition,
            unacked: Unacked::default(),
            paused: false,
            client,
            permits: Permits::new(PREFETCH / siblings),
            queue: VecDeque::new(),
            queued_bytes: 0,
            unreadable: None,
            halted: false,
            schemas: HashMap::new(),
        }
    }

    /// Asks the broker for more, if it is time to.
    pub fn ask(&mut self) {
        if !self.paused
            && !self.halted
            && let Some(message_permits) = self.permits.top_up()
        {
            let flow = CommandFlow {
                consumer_id: self.link.id,
                message_permits,
            };
            self.link.connection.tell(Type::Flow, &flow);
        }
    }

    pub fn receive(&mut self, arrival: Arrival) {
        let id = EntryId::of(&arrival.header.message_id);
        match Entry::open(id, arrival.bytes) {
            _ if self.halted => {}
            Ok(entry) => {
                let size = entry.frames_size(&self.partition);
                self.queued_bytes += size;
                self.queue.push_back(Queued {
                    entry,
                    ack_set: arrival.header.ack_set,
                    size,
                    _hold: arrival._hold,
                });
            }
            Err(reason) => self.halt(id, reason),
        }
    }

    /// Whether [`Self::deliver`] has work. A paused partition keeps no more than its share, or it
    /// could hold up the others on its connection.
    pub fn is_ready(&self) -> bool {
        match self.queue.is_empty() {
            true => self.unreadable.is_some(),
            false => !self.paused || self.queued_bytes > self.permits.share,
        }
    }

    /// Delivers one chunk of whole entries. Fails with [`Unreadable`], or for want of a broker.
    pub async fn deliver(&mut self, assignment: Assignment, feed: &Feed) -> Result<()> {
        if self.queue.is_empty() {
            return self.unreadable.take().map_or(Ok(()), |it| Err(it.into()));
        }
        let (mut entries, mut rows, mut bytes) = (0, 0, 0);
        for queued in &self.queue {
            if entries > 0 && bytes + queued.size > feed.chunk_bytes() {
                break;
            }
            (entries, rows, bytes) = (
                entries + 1,
                rows + queued.entry.count(),
                bytes + queued.size,
            );
        }
        let mut chunk = Chunk::new(assignment, rows, bytes);
        while entries > 0
            && let Some(queued) = self.dequeue()
        {
            let schema = self.schema(&queued.entry.schema_version).await?;
            self.unpack(&queued, schema, &mut chunk);
            entries -= 1;
        }
        if let Some(last) = chunk.rows.last() {
            chunk.end = last.position.next();
            feed.deliver(chunk);
        }
        Ok(())
    }

    /// Drops everything that has arrived, because the broker has given it to another consumer.
    pub fn start_over(&mut self) {
        while self.dequeue().is_some() {}
        self.unacked.forget_all();
        self.paused = false;
    }

    fn dequeue(&mut self) -> Option<Queued> {
        let queued = self.queue.pop_front()?;
        self.queued_bytes -= queued.size;
        let count = queued.entry.count();
        // The broker takes no permit for a message that it knows to be acknowledged.
        let open = (0..count).filter(|&index| unacked::is_open(&queued.ack_set, index));
        self.permits.spend(open.count(), queued.size / count);
        Some(queued)
    }

    fn unpack(&mut self, queued: &Queued, schema: Option<SchemaId>, chunk: &mut Chunk) {
        let Queued { entry, ack_set, .. } = queued;
        let (rows, bytes) = (chunk.rows.len(), chunk.frames.len());
        let mut delivery =
            self.unacked
                .arrive(entry.id, entry.publish_time, entry.count(), ack_set);
        let unpacked = entry.unpack(&self.partition, schema, |index, key, frame| {
            if let Some((position, standing)) = delivery.take(index) {
                chunk.push(position, key, frame, standing);
            }
        });
        if let Err(reason) = unpacked {
            chunk.rows.truncate(rows);
            chunk.frames.truncate(bytes);
            while self.dequeue().is_some() {}
            self.halt(entry.id, reason);
        }
    }

    async fn schema(&mut self, version: &[u8]) -> Result<Option<SchemaId>> {
        if version.is_empty() {
            return Ok(None);
        }
        if !self.schemas.contains_key(version) {
            let id = schema::fetch(&self.client, &self.partition, version).await?;
            self.schemas.insert(version.to_vec(), id);
        }
        Ok(self.schemas[version])
    }

    fn halt(&mut self, id: EntryId, reason: anyhow::Error) {
        self.halted = true;
        self.unreadable = Some(Unreadable {
            id,
            partition: self.partition.name(),
            reason,
        });
    }
}
