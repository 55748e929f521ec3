//! One interface to every broker: a [`Source`] to read and acknowledge, a [`Sink`] to publish.

mod feed;
pub mod kafka;
pub mod memory;
pub mod pulsar;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use futures::future::BoxFuture;

pub use crate::config::Protocol;
pub use feed::{Credit, Event, Feed};

use crate::config::{Order, Start};
use crate::message::{Assignment, Position, Progress, Record, Records, Standing};

/// Every topic that these methods take or give is spelled as [`Protocol::topic_name`] spells it.
#[async_trait]
pub trait Broker: Send + Sync {
    /// None if there is no such topic. Never creates it.
    async fn describe(&self, topic: &str) -> Result<Option<Topic>>;

    /// The topics that the caller may see. Empty where the broker's protocol is not asked for them.
    async fn topics(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Creates the topic if it is missing, and sees that it keeps what is published to it.
    async fn provide(&self, topic: &str, wanted: &NewTopic) -> Result<()>;

    /// Joins a group and starts to fill `feed`. It reconnects for ever.
    async fn subscribe(&self, subscription: Subscription, feed: Feed) -> Result<Box<dyn Source>>;

    async fn sink(&self, topic: &str, facts: &Topic) -> Result<Box<dyn Sink>>;

    /// Where a group stands on each partition of a topic. It changes nothing on the broker.
    async fn backlog(&self, group: &str, topic: &str) -> Result<Vec<Backlog>>;

    /// Fills `feed` with a topic's messages, outside any group. Without `follow`, it returns at the
    /// end that it saw when it began.
    async fn tail(&self, topic: &str, start: Start, follow: bool, feed: Feed) -> Result<()>;
}

/// A pipeline's membership of its group. Calls that name an ended assignment are ignored.
///
/// Pulsar acknowledges message by message, from `settle`. Kafka commits a summary, from `commit`.
#[async_trait]
pub trait Source: Send + Sync {
    /// These messages are done with.
    fn settle(&self, _messages: &[(Assignment, Position)]) {}

    /// Called every `commit_interval`, with the assignments that have changed.
    fn commit(&self, _progress: Vec<Progress>) {}

    /// Stops or resumes reading one assignment.
    fn pause(&self, assignment: Assignment, paused: bool);

    /// Takes back what was delivered from `from` on, if the source can deliver it again.
    fn unread(&self, _assignment: Assignment, _from: Position) -> bool {
        false
    }

    /// Arranges to read a message again, with this standing, once it is due.
    fn redeliver(&self, assignment: Assignment, at: Position, standing: &Standing) -> Redelivery;

    /// Shows `visitor` each message that waits with the broker after [`redeliver`](Self::redeliver).
    /// It may bring their due times forward.
    fn visit_handed_back(&self, _visitor: Visitor) -> BoxFuture<'static, ()> {
        Box::pin(async {})
    }

    fn outlook(&self) -> BoxFuture<'static, Result<Outlook>> {
        Box::pin(async { Ok(Outlook::default()) })
    }

    /// Given that no message from `started` on has been attempted, the position before which a
    /// drain must still run messages, because they are acknowledged together with finished ones.
    fn must_finish(&self, _assignment: Assignment, _started: Position) -> Position {
        Position::default()
    }

    /// Ends an assignment that has been drained. On Kafka, unless it was revoked or the source is
    /// closed, a new one begins at its first unsettled message.
    fn release(&self, progress: Progress);

    /// How long a revoke, or the close, may take from its beginning to its last commit.
    fn set_time_to_end(&self, _time: Duration) {}

    /// Whether the group has settled everything on its topics, going by the broker.
    fn is_idle(&self) -> BoxFuture<'static, Result<bool>>;

    /// Leaves the group, once the broker has confirmed what was settled.
    async fn close(self: Box<Self>) -> Result<()>;
}

/// Is given a message's name, as [`crate::message::Origin`] spells it, and its standing.
pub type Visitor = Arc<dyn Fn(&dyn Display, &mut Standing) + Send + Sync>;

/// How a member and its group stand, going by the broker.
#[derive(Debug, Default)]
pub struct Outlook {
    pub topics: BTreeMap<String, Reading>,
    /// Set if the broker sends no more, because this many messages are unacknowledged.
    pub blocked_at: Option<u64>,
}

#[derive(Debug, Default)]
pub struct Reading {
    /// Those that are this member's.
    pub partitions: BTreeSet<i32>,
    /// The whole group's, counted as [`Backlog::behind`] is.
    pub lag: u64,
}

pub enum Redelivery {
    /// The pipeline is to drain and release the assignment, which the source then reads again.
    PartitionWaits,
    /// The source has taken the message back, and its key may go on without it.
    StepsOut,
}

/// Publishes to one topic, in order.
///
/// It rides out a broker's absence or gives up, as it prefers. But once it has given up on a record,
/// no later one reaches that partition through it: the caller waits for the receipts that are out,
/// drops the sink and makes another.
pub trait Sink: Send + Sync {
    /// Lets records of different keys overtake each other from now on, where that is faster.
    fn keep_only_key_order(&mut self) {}

    /// Queues the records at once. The receipt is ready when each is confirmed or given up on.
    fn send(&mut self, records: Arc<Records>) -> Receipt;
}

pub type Receipt = BoxFuture<'static, Result<(), Refused>>;

#[derive(Debug)]
pub struct Refused {
    /// The records that are not known to be stored, by rising index.
    pub indices: Vec<usize>,
    /// Those of them that the topic will never take, which later ones may pass.
    pub rejected: Vec<(usize, Objection)>,
    /// Nothing else was refused, and the sink has not given up.
    pub goes_on: bool,
    pub reason: String,
}

impl Refused {
    pub fn new(indices: Vec<usize>, reason: impl ToString) -> Self {
        Self {
            indices,
            rejected: Vec::new(),
            goes_on: false,
            reason: reason.to_string(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subscription {
    pub group: String,
    /// Each topic, and where to start if the group is new to it.
    pub topics: Vec<(String, Start)>,
    pub order: Order,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topic {
    /// 0 for a Pulsar topic without partitions.
    pub partitions: u32,
    pub compacted: bool,
    /// None if messages are kept until they are consumed, or for ever.
    pub retention: Option<Duration>,
    /// The largest [`Record::size`] that the topic is sure to take.
    pub max_record: usize,
}

impl Topic {
    /// Why the broker would refuse this record, if it would.
    #[inline]
    pub fn objection(&self, record: &Record<'_>) -> Option<Objection> {
        if record.size() > self.max_record {
            return Some(Objection::TooLarge {
                size: record.size(),
                limit: self.max_record,
            });
        }
        (self.compacted && record.key.is_none()).then_some(Objection::NeedsKey)
    }
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Objection {
    #[error("it is {size} bytes, and the topic takes {limit}")]
    TooLarge { size: usize, limit: usize },
    #[error("the broker finds it too large")]
    FoundTooLarge,
    #[error("the broker finds it invalid, as a compacted topic does one without a key")]
    FoundInvalid,
    #[error("it has no key, and the topic is compacted")]
    NeedsKey,
}

#[derive(Clone, Debug)]
pub struct NewTopic {
    /// A topic whose messages it takes over, and must keep as safely.
    pub like: String,
    pub partitions: u32,
    pub max_record: usize,
    /// The group that it is made for. Pulsar keeps only what a subscription has yet to read.
    pub group: String,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Keeps its messages for ever.
    DeadLetters,
    Retries,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Backlog {
    pub partition: i32,
    /// Where the group would resume, in the broker's own terms. None if it has no place there yet.
    pub resumes_at: Option<String>,
    /// Offsets or entries from there, or from the earliest, to the end. None if the broker won't say.
    pub behind: Option<u64>,
}

/// A group's name as part of a topic's, which allows fewer characters. Distinct names stay distinct.
pub fn topic_safe(group: &str) -> String {
    let is_unfit = |c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c);
    if !group.contains(is_unfit) {
        return group.to_owned();
    }
    let hash = xxhash_rust::xxh3::xxh3_64(group.as_bytes()) as u32;
    format!("{}-{hash:08x}", group.replace(is_unfit, "_"))
}
