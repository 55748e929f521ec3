//! Writes marks to the group's commits.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rdkafka::TopicPartitionList;
use rdkafka::consumer::Consumer as _;
use rdkafka::types::RDKafkaErrorCode;

use super::marks::{Marks, Pointer};
use super::voice::PartitionId;
use super::{Consumer, Kafka, PATIENCE, native, offsets, overflow};
use crate::broker::Subscription;

/// The broker's default `offset.metadata.max.bytes`.
const METADATA_LIMIT: usize = 4096;
/// The broker stores each request as one batch, and by default refuses a batch of more than 1 MiB.
const REQUEST_BYTES: usize = 256 << 10;
/// What it stores for a partition, beside names and metadata.
const ENTRY_BYTES: usize = 64;
/// The last commit gets this long even if the drain has left it none.
const LEAST_FOR_LAST_COMMIT: Duration = Duration::from_secs(5);

pub struct Commits {
    kafka: Arc<Kafka>,
    consumer: Arc<Consumer>,
    pub subscription: Subscription,
    metadata_limit: AtomicUsize,
}

/// A partition whose commit was not stored.
pub type Failed = (PartitionId, RDKafkaErrorCode);

impl Commits {
    pub fn new(kafka: Arc<Kafka>, consumer: Arc<Consumer>, subscription: Subscription) -> Self {
        Self {
            kafka,
            consumer,
            subscription,
            metadata_limit: AtomicUsize::new(METADATA_LIMIT),
        }
    }

    pub fn has_new_protocol(&self) -> bool {
        let protocol = self.kafka.config.properties.get("group.protocol");
        protocol.is_some_and(|it| it.eq_ignore_ascii_case("consumer"))
    }

    /// Blocks. Commits a group's first places, and returns those that were stored.
    pub fn start(&self, starts: Vec<(PartitionId, u64)>) -> Vec<(PartitionId, Marks)> {
        let mut list = TopicPartitionList::new();
        for (id, offset) in &starts {
            offsets::add(&mut list, id, offsets::at(*offset), "");
        }
        let failed = self.send(&list, PATIENCE);
        if let Some((_, error)) = failed.first() {
            let voice = &self.consumer.context().voice;
            voice.warn(&format!("committing where the group starts: {error}"));
        }
        starts
            .into_iter()
            .filter(|(id, _)| failed.iter().all(|(failed, _)| failed != id))
            .map(|(id, offset)| (id, Marks::at(offset)))
            .collect()
    }

    pub fn add(
        &self,
        list: &mut TopicPartitionList,
        id: &PartitionId,
        marks: &Marks,
        whole: Option<Pointer>,
    ) {
        let metadata = marks.to_metadata(self.metadata_limit.load(Ordering::Relaxed), whole);
        offsets::add(list, id, offsets::at(marks.base), &metadata.text);
    }

    /// Blocks. If the broker finds the metadata too large, later commits carry half as much.
    pub fn send(&self, list: &TopicPartitionList, patience: Duration) -> Vec<Failed> {
        use RDKafkaErrorCode::*;
        let mut results = Vec::new();
        for request in self.split(list) {
            // One wait is enough for a broker that is away.
            results.extend(match results.last() {
                Some(OperationTimedOut) => vec![OperationTimedOut; request.count()],
                _ => native::commit(self.consumer.clone(), &request, patience),
            });
        }
        if results.contains(&OffsetMetadataTooLarge) {
            let limit = self.metadata_limit.load(Ordering::Relaxed);
            self.metadata_limit.store(limit / 2, Ordering::Relaxed);
        }
        let ids = list
            .elements()
            .into_iter()
            .map(|it| (it.topic().into(), it.partition()));
        ids.zip(results)
            .filter(|(_, result)| *result != NoError)
            .collect()
    }

    fn split(&self, list: &TopicPartitionList) -> Vec<TopicPartitionList> {
        let (mut requests, mut room) = (Vec::new(), 0);
        for entry in list.elements() {
            let (id, metadata) = (
                (entry.topic().to_owned(), entry.partition()),
                entry.metadata(),
            );
            let bytes = ENTRY_BYTES + self.subscription.group.len() + id.0.len() + metadata.len();
            if bytes > room {
                requests.push(TopicPartitionList::new());
                room = REQUEST_BYTES;
            }
            room = room.saturating_sub(bytes);
            let request = requests.last_mut().expect("the first entry begins one");
            offsets::add(request, &id, entry.offset(), metadata);
        }
        requests
    }

    /// The last commit of a tenure, which leaves nothing out. It may queue behind this member's
    /// rejoin, which waits for other hosts' drains, so it is tried until `deadline`.
    pub async fn hand_over(
        &self,
        mut left: Vec<(&PartitionId, &Marks)>,
        deadline: Instant,
    ) -> Result<()> {
        let began = Instant::now();
        let deadline = deadline.max(began + LEAST_FOR_LAST_COMMIT);
        loop {
            let limit = self.metadata_limit.load(Ordering::Relaxed);
            let (small, large): (Vec<_>, Vec<_>) = left
                .iter()
                .partition(|(_, marks)| marks.to_metadata(limit, None).is_whole);
            let mut pointers = self.store_whole(&large).await.into_iter();
            let mut list = TopicPartitionList::new();
            small
                .iter()
                .for_each(|(id, marks)| self.add(&mut list, id, marks, None));
            large
                .iter()
                .for_each(|(id, marks)| self.add(&mut list, id, marks, pointers.next()));

            let left_to_wait = deadline.saturating_duration_since(Instant::now());
            let mut failed = self.send(&list, left_to_wait.clamp(Duration::from_secs(1), PATIENCE));
            use RDKafkaErrorCode::*;
            // A deleted topic has nothing left to repeat, but a new one may not be known yet.
            if began.elapsed() > offsets::NEWS_DELAY {
                failed.retain(|(_, it)| !matches!(it, UnknownTopicOrPartition | UnknownTopicId));
            }
            let Some((_, error)) = failed.first() else {
                return Ok(());
            };
            let hopeless = match error {
                UnknownMemberId | AssignmentLost | FencedInstanceId => true,
                // A commit that queued behind this member's own rejoin has the old generation.
                IllegalGeneration => self.consumer.assignment_lost(),
                _ => false,
            };
            if hopeless || Instant::now() > deadline {
                bail!("the last commit failed, so messages may repeat: {error}");
            }
            left.retain(|(id, _)| failed.iter().any(|(failed, _)| failed == *id));
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// Empty if that fails: the commit then holds what fits.
    async fn store_whole(&self, large: &[(&PartitionId, &Marks)]) -> Vec<Pointer> {
        if large.is_empty() {
            return Vec::new();
        }
        let group = &self.subscription.group;
        let stored =
            tokio::time::timeout(PATIENCE, overflow::write(&self.kafka, group, large)).await;
        stored
            .map_err(Into::into)
            .flatten()
            .unwrap_or_else(|error| {
                tracing::error!(
                    group,
                    "cannot save all progress, so messages may repeat: {error:#}"
                );
                Vec::new()
            })
    }
}
