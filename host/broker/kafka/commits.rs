//! Writes marks to the group's commits, and reads them back.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rdkafka::TopicPartitionList;
use rdkafka::consumer::Consumer as _;
use rdkafka::types::RDKafkaErrorCode;

use super::marks::{Marks, Pointer};
use super::offsets::{self, Place};
use super::partitions::report_loss;
use super::voice::PartitionId;
use super::{Consumer, Kafka, PATIENCE, native, overflow};
use crate::broker::Subscription;
use crate::config::Start;

/// The broker's default `offset.metadata.max.bytes`.
const METADATA_LIMIT: usize = 4096;
/// The last commit gets this long even if the drain has left it none.
const LEAST_FOR_LAST_COMMIT: Duration = Duration::from_secs(5);

pub struct Commits {
    kafka: Arc<Kafka>,
    consumer: Arc<Consumer>,
    pub subscription: Subscription,
    /// Where `start = "latest"` means: the ends when the pipeline started, not when it was assigned.
    latest: HashMap<PartitionId, u64>,
    metadata_limit: AtomicUsize,
}

/// A partition whose commit was not stored.
pub type Failed = (PartitionId, RDKafkaErrorCode);

impl Commits {
    /// Blocks.
    pub fn new(
        kafka: Arc<Kafka>,
        consumer: Arc<Consumer>,
        subscription: Subscription,
    ) -> Result<Self> {
        let mut latest = HashMap::new();
        for (topic, _) in subscription
            .topics
            .iter()
            .filter(|(_, start)| *start == Start::Latest)
        {
            let ids = offsets::partitions(&consumer, topic)?;
            let ends = offsets::logs(&consumer, &ids)?
                .into_iter()
                .map(|log| log.end);
            latest.extend(ids.into_iter().zip(ends));
        }
        let metadata_limit = AtomicUsize::new(METADATA_LIMIT);
        Ok(Self {
            kafka,
            consumer,
            subscription,
            latest,
            metadata_limit,
        })
    }

    /// Blocks. Where newly assigned partitions begin. A group's first place is committed first.
    pub fn restore(&self, ids: &[PartitionId]) -> Result<Vec<(PartitionId, Marks)>> {
        let mut places = offsets::places_to_resume(&self.consumer, ids)?;
        if places.iter().any(|place| place.committed.is_none()) {
            self.commit_starts(&places)?;
            places = offsets::places(&self.consumer, ids)?;
        }
        let (mut all, mut pointers) = (Vec::new(), Vec::new());
        for place in &places {
            let committed = place.committed.context("a commit has gone missing")?;
            let read = Marks::from_metadata(&place.metadata, committed);
            let (marks, pointer) = read.unwrap_or((Marks::at(committed), None));
            pointers.extend(pointer.map(|pointer| (all.len(), pointer)));
            all.push(marks);
        }
        let wanted: Vec<_> = pointers.iter().map(|(_, pointer)| pointer).collect();
        let whole = overflow::read(&self.kafka, &self.subscription.group, &wanted)?;
        for ((index, _), whole) in pointers.iter().zip(whole) {
            match whole.filter(|whole| whole.base == all[*index].base) {
                Some(whole) => all[*index] = whole,
                None => {
                    let (topic, partition) = &places[*index].id;
                    tracing::warn!(
                        topic,
                        partition,
                        "saved progress is gone, so messages may repeat"
                    );
                }
            }
        }
        Ok(places.into_iter().zip(all).map(fit_to_log).collect())
    }

    /// `start` applies to a topic on which the group has no commit at all.
    fn commit_starts(&self, assigned: &[Place]) -> Result<()> {
        let new = assigned.iter().filter(|place| place.committed.is_none());
        let mut list = TopicPartitionList::new();
        for topic in new.map(|place| &place.id.0).collect::<BTreeSet<_>>() {
            let places =
                offsets::places(&self.consumer, &offsets::partitions(&self.consumer, topic)?)?;
            let is_new = places.iter().all(|place| place.committed.is_none());
            for place in places.iter().filter(|place| place.committed.is_none()) {
                if let Some(&end) = self.latest.get(&place.id).filter(|_| is_new) {
                    offsets::add(&mut list, &place.id, offsets::at(end), "");
                } else if assigned.iter().any(|own| own.id == place.id) {
                    offsets::add(&mut list, &place.id, offsets::at(place.log.start), "");
                }
            }
        }
        match self.send(&list, PATIENCE).first() {
            Some((_, error)) => bail!("committing where the group starts: {error}"),
            None => Ok(()),
        }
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
        if list.count() == 0 {
            return Vec::new();
        }
        let results = native::commit(self.consumer.clone(), list, patience);
        if results.contains(&RDKafkaErrorCode::OffsetMetadataTooLarge) {
            let limit = self.metadata_limit.load(Ordering::Relaxed);
            self.metadata_limit.store(limit / 2, Ordering::Relaxed);
        }
        let ids = list
            .elements()
            .into_iter()
            .map(|it| (it.topic().into(), it.partition()));
        ids.zip(results)
            .filter(|(_, result)| *result != RDKafkaErrorCode::NoError)
            .collect()
    }

    /// The last commit of a tenure, which leaves nothing out. It may queue behind this member's
    /// rejoin, which waits for other hosts' drains, so it is tried until `deadline`.
    pub async fn hand_over(
        &self,
        mut left: Vec<(&PartitionId, &Marks)>,
        deadline: Instant,
    ) -> Result<()> {
        let deadline = deadline.max(Instant::now() + LEAST_FOR_LAST_COMMIT);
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
            let failed = self.send(&list, left_to_wait.clamp(Duration::from_secs(1), PATIENCE));
            let Some((_, error)) = failed.first() else {
                return Ok(());
            };
            use RDKafkaErrorCode::*;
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

fn fit_to_log((place, mut marks): (Place, Marks)) -> (PartitionId, Marks) {
    if marks.reach > place.log.end {
        marks = Marks::at(marks.base);
    }
    if marks.base < place.log.start {
        report_loss(&place.id, marks.base, place.log.start);
        marks.skip_to(place.log.start);
    }
    (place.id, marks)
}
