//! Finds where assigned partitions begin. It only reads, so its answer may be thrown away.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result};
use rdkafka::consumer::Consumer as _;

use super::marks::{Marks, Pointer};
use super::offsets::{self, Log, Place};
use super::partitions::report_loss;
use super::voice::PartitionId;
use super::{Consumer, Kafka, overflow};
use crate::broker::Subscription;
use crate::config::Start;

pub struct Resume {
    kafka: Arc<Kafka>,
    consumer: Arc<Consumer>,
    group: String,
    /// Where `start = "latest"` means: the ends when the pipeline started, not when it was assigned.
    latest: HashMap<PartitionId, u64>,
}

/// A partition that is in neither list has to wait.
#[derive(Default)]
pub struct Found {
    pub ready: Vec<(PartitionId, Marks)>,
    /// First places, to commit before any work. Some may be of other members' partitions.
    pub starts: Vec<(PartitionId, u64)>,
}

/// How far to look. The progress topic can take long to answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Commits,
    ProgressTopic,
}

impl Resume {
    /// Blocks.
    pub fn new(
        kafka: Arc<Kafka>,
        consumer: Arc<Consumer>,
        subscription: &Subscription,
    ) -> Result<Self> {
        let mut latest = HashMap::new();
        for (topic, start) in &subscription.topics {
            if *start != Start::Latest {
                continue;
            }
            let ids = offsets::partitions(&consumer, topic)?;
            match offsets::logs(&consumer, &ids) {
                Ok(logs) => latest.extend(ids.into_iter().zip(logs.iter().map(|log| log.end))),
                // `start` does not apply, so the ends are not needed.
                Err(_) if !offsets::committed(&consumer, &ids)?.is_empty() => {}
                Err(error) => return Err(error.context("finding where `start = \"latest\"` is")),
            }
        }
        Ok(Self {
            kafka,
            consumer,
            group: subscription.group.clone(),
            latest,
        })
    }

    /// Blocks. Logs what keeps a partition waiting.
    pub fn find(&self, ids: &[PartitionId], depth: Depth) -> Found {
        let (mut found, mut new, mut partial) = (Found::default(), Vec::new(), Vec::new());
        let places = self.or_warn(offsets::each_place(&self.consumer, ids));
        for place in places
            .into_iter()
            .flatten()
            .filter_map(|it| self.or_warn(it))
        {
            let Some(committed) = place.committed else {
                new.push(place);
                continue;
            };
            let read = Marks::from_metadata(&place.metadata, committed);
            match read.unwrap_or((Marks::at(committed), None)) {
                (marks, None) => found.ready.push(fit_to_log(place, marks)),
                (marks, Some(pointer)) => partial.push((place, marks, pointer)),
            }
        }
        if depth == Depth::ProgressTopic {
            let whole = self.or_warn(self.make_whole(partial));
            found.ready.extend(whole.into_iter().flatten());
        }
        // Last, so that another member has little time to commit in between.
        for topic in new.iter().map(|it| &it.id.0).collect::<BTreeSet<_>>() {
            let starts = self.or_warn(self.starts(topic, &new));
            found.starts.extend(starts.into_iter().flatten());
        }
        found
    }

    fn make_whole(
        &self,
        partial: Vec<(Place, Marks, Pointer)>,
    ) -> Result<Vec<(PartitionId, Marks)>> {
        let pointers: Vec<_> = partial.iter().map(|(_, _, pointer)| pointer).collect();
        let wholes = overflow::read(&self.kafka, &self.group, &pointers)
            .context("reading saved progress")?;
        let choose = |((place, part, _), whole): ((Place, Marks, _), Option<Marks>)| {
            let whole = whole.filter(|whole| whole.base == part.base);
            if whole.is_none() {
                let (topic, partition) = &place.id;
                tracing::warn!(
                    topic,
                    partition,
                    "saved progress is gone, so messages may repeat"
                );
            }
            fit_to_log(place, whole.unwrap_or(part))
        };
        Ok(partial.into_iter().zip(wholes).map(choose).collect())
    }

    /// `start` applies to a topic on which the group has no commit at all.
    fn starts(&self, topic: &str, new: &[Place]) -> Result<Vec<(PartitionId, u64)>> {
        let new: Vec<_> = new.iter().filter(|place| place.id.0 == topic).collect();
        let mut starts = HashMap::new();
        if self.latest.keys().any(|id| id.0 == topic) {
            let ids = offsets::partitions(&self.consumer, topic)?;
            let committed = offsets::committed(&self.consumer, &ids)?;
            if committed.is_empty() {
                let ends = self.latest.iter().filter(|(id, _)| ids.contains(id));
                starts.extend(ends.map(|(id, end)| (id.clone(), *end)));
            } else if new.iter().any(|place| committed.contains(&place.id)) {
                // Another member has just committed the starts. The next search finds them.
                return Ok(Vec::new());
            }
        }
        for place in new {
            if !starts.contains_key(&place.id) {
                let log = self.or_warn(place.log.with_context(|| offsets::no_log(&place.id)));
                starts.extend(log.map(|log| (place.id.clone(), log.start)));
            }
        }
        Ok(starts.into_iter().collect())
    }

    fn or_warn<T>(&self, result: Result<T>) -> Option<T> {
        let (voice, group) = (&self.consumer.context().voice, &self.group);
        let warn = |error| voice.warn(&format!("finding where group `{group}` stands: {error:#}"));
        result.map_err(warn).ok()
    }
}

/// A partition that has a commit need not wait for a leader: its marks then stay as they are.
fn fit_to_log(place: Place, mut marks: Marks) -> (PartitionId, Marks) {
    if let Some(Log { start, end }) = place.log {
        if marks.reach > end {
            marks = Marks::at(marks.base);
        }
        if marks.base < start {
            report_loss(&place.id, marks.base, start);
            marks.skip_to(start);
        }
    }
    (place.id, marks)
}
