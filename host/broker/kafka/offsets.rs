//! Blocking questions about partitions and commits.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rdkafka::client::Client;
use rdkafka::consumer::Consumer as _;
use rdkafka::types::RDKafkaErrorCode;
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use super::voice::PartitionId;
use super::{Consumer, PATIENCE};

/// How far one broker may be behind another in hearing of a new topic.
const NEWS_DELAY: Duration = Duration::from_secs(3);

/// A partition's log, and a group's place in it.
pub struct Place {
    pub id: PartitionId,
    pub committed: Option<u64>,
    pub metadata: String,
    pub log: Log,
}

impl Place {
    pub fn behind(&self) -> u64 {
        let from = self.committed.unwrap_or(0).max(self.log.start);
        self.log.end.saturating_sub(from)
    }
}

#[derive(Clone, Copy)]
pub struct Log {
    pub start: u64,
    pub end: u64,
}

/// None if there is no such topic.
pub fn partition_count(client: &Client<impl ClientContext>, topic: &str) -> Result<Option<u32>> {
    let metadata = client.fetch_metadata(Some(topic), PATIENCE)?;
    let topic = metadata
        .topics()
        .first()
        .context("the broker's answer is empty")?;
    match topic.error().map(RDKafkaErrorCode::from) {
        None => Ok(Some(topic.partitions().len() as u32)),
        Some(RDKafkaErrorCode::UnknownTopicOrPartition) => Ok(None),
        Some(error) => Err(error.into()),
    }
}

/// For a topic that should exist, though the broker that answers may not have heard of it yet.
pub fn partition_count_once_known(
    client: &Client<impl ClientContext>,
    topic: &str,
) -> Result<Option<u32>> {
    let began = Instant::now();
    loop {
        match partition_count(client, topic)? {
            None if began.elapsed() < NEWS_DELAY => std::thread::sleep(Duration::from_millis(20)),
            count => return Ok(count),
        }
    }
}

pub fn partitions(consumer: &Consumer, topic: &str) -> Result<Vec<PartitionId>> {
    let count = partition_count(consumer.client(), topic)?;
    let count = count.with_context(|| format!("there is no topic `{topic}`"))?;
    Ok((0..count as i32)
        .map(|partition| (topic.to_owned(), partition))
        .collect())
}

/// Reads commits before ends. So if each commit is at its end, there was a moment when all were.
pub fn places(consumer: &Consumer, ids: &[PartitionId]) -> Result<Vec<Place>> {
    places_with(consumer, ids, || logs(consumer, ids))
}

/// For resuming, which must not wait for a partition that has no leader: its log is then unbounded.
pub fn places_to_resume(consumer: &Consumer, ids: &[PartitionId]) -> Result<Vec<Place>> {
    let unbounded = |_| {
        vec![
            Log {
                start: 0,
                end: u64::MAX
            };
            ids.len()
        ]
    };
    places_with(consumer, ids, || {
        Ok(logs(consumer, ids).unwrap_or_else(unbounded))
    })
}

fn places_with(
    consumer: &Consumer,
    ids: &[PartitionId],
    logs: impl FnOnce() -> Result<Vec<Log>>,
) -> Result<Vec<Place>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let commits = consumer.committed_offsets(list(ids, Offset::Invalid), PATIENCE)?;
    let place = |(id, log): (&PartitionId, Log)| {
        let commit = commits
            .find_partition(&id.0, id.1)
            .context("the broker left a partition out")?;
        commit.error()?;
        Ok(Place {
            id: id.clone(),
            committed: number(commit.offset()),
            metadata: commit.metadata().to_owned(),
            log,
        })
    };
    ids.iter().zip(logs()?).map(place).collect()
}

pub fn logs(consumer: &Consumer, ids: &[PartitionId]) -> Result<Vec<Log>> {
    let starts = consumer.offsets_for_times(list(ids, Offset::Beginning), PATIENCE)?;
    let ends = consumer.offsets_for_times(list(ids, Offset::End), PATIENCE)?;
    let find = |list: &TopicPartitionList, (topic, partition): &PartitionId| {
        let found = list
            .find_partition(topic, *partition)
            .context("the broker left a partition out")?;
        found.error()?;
        number(found.offset()).context("the broker gave no offset")
    };
    let log = |id| {
        Ok(Log {
            start: find(&starts, id)?,
            end: find(&ends, id)?,
        })
    };
    ids.iter().map(log).collect()
}

pub fn list<'a>(
    ids: impl IntoIterator<Item = &'a PartitionId>,
    offset: Offset,
) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    ids.into_iter()
        .for_each(|id| add(&mut list, id, offset, ""));
    list
}

pub fn add(list: &mut TopicPartitionList, id: &PartitionId, offset: Offset, metadata: &str) {
    let mut entry = list.add_partition(&id.0, id.1);
    entry.set_offset(offset).expect("offsets are not negative");
    if !metadata.is_empty() {
        entry.set_metadata(metadata);
    }
}

pub fn at(offset: u64) -> Offset {
    Offset::Offset(offset.cast_signed())
}

fn number(offset: Offset) -> Option<u64> {
    offset.to_raw()?.try_into().ok()
}
