//! Blocking questions about partitions and commits.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rdkafka::client::Client;
use rdkafka::consumer::Consumer as _;
use rdkafka::topic_partition_list::TopicPartitionListElem;
use rdkafka::types::RDKafkaErrorCode;
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use super::voice::PartitionId;
use super::{Consumer, PATIENCE};

/// How far one broker may be behind another in hearing of a new topic.
pub const NEWS_DELAY: Duration = Duration::from_secs(3);
/// How long all leaders get to answer together, before each is asked on its own.
const ALL_AT_ONCE: Duration = Duration::from_secs(2);

/// A partition's log, and a group's place in it.
pub struct Place {
    pub id: PartitionId,
    pub committed: Option<u64>,
    pub metadata: String,
    /// None if the partition has no leader that answers.
    pub log: Option<Log>,
}

impl Place {
    pub fn behind(&self) -> Option<u64> {
        let log = self.log?;
        let from = self.committed.unwrap_or(0).max(log.start);
        Some(log.end.saturating_sub(from))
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

pub fn places(consumer: &Consumer, ids: &[PartitionId]) -> Result<Vec<Place>> {
    each_place(consumer, ids)?.into_iter().collect()
}

/// Reads commits before ends. So if each commit is at its end, there was a moment when all were.
pub fn each_place(consumer: &Consumer, ids: &[PartitionId]) -> Result<Vec<Result<Place>>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let commits = consumer.committed_offsets(list(ids, Offset::Invalid), PATIENCE)?;
    let logs = known_logs(consumer, ids);
    let place = |id: &PartitionId| {
        let commit = entry(&commits, id)?;
        Ok(Place {
            id: id.clone(),
            committed: number(commit.offset()),
            metadata: commit.metadata().to_owned(),
            log: logs.get(id).copied(),
        })
    };
    Ok(ids.iter().map(place).collect())
}

/// Those of `ids` on which the group has a commit.
pub fn committed(consumer: &Consumer, ids: &[PartitionId]) -> Result<Vec<PartitionId>> {
    let commits = consumer.committed_offsets(list(ids, Offset::Invalid), PATIENCE)?;
    let mut found = Vec::new();
    for id in ids {
        found.extend(number(entry(&commits, id)?.offset()).map(|_| id.clone()));
    }
    Ok(found)
}

/// Fails unless every partition has a leader that answers.
pub fn logs(consumer: &Consumer, ids: &[PartitionId]) -> Result<Vec<Log>> {
    let logs = known_logs(consumer, ids);
    let log = |id| logs.get(id).copied().with_context(|| no_log(id));
    ids.iter().map(log).collect()
}

pub fn no_log((topic, partition): &PartitionId) -> String {
    format!("no broker answers for `{topic}` partition {partition}")
}

/// librdkafka fails the whole question if one leader does, so then each is asked on its own.
fn known_logs(consumer: &Consumer, ids: &[PartitionId]) -> HashMap<PartitionId, Log> {
    let mut logs = ask_logs(consumer, ids, ALL_AT_ONCE).unwrap_or_default();
    let left: Vec<_> = ids.iter().filter(|id| !logs.contains_key(id)).collect();
    std::thread::scope(|scope| {
        let ask = |ids: Vec<_>| scope.spawn(move || ask_logs(consumer, &ids, PATIENCE));
        let shares = by_leader(consumer, &left).unwrap_or_default();
        for asking in shares.into_values().map(ask).collect::<Vec<_>>() {
            let answer = asking.join().expect("asking does not panic");
            logs.extend(answer.unwrap_or_default());
        }
    });
    logs
}

/// Leaves out the partitions that have no leader.
fn by_leader(consumer: &Consumer, ids: &[&PartitionId]) -> Result<HashMap<i32, Vec<PartitionId>>> {
    let mut shares = HashMap::<_, Vec<_>>::new();
    for topic in ids.iter().map(|id| &id.0).collect::<BTreeSet<_>>() {
        let metadata = consumer.fetch_metadata(Some(topic), PATIENCE)?;
        for partition in metadata.topics().iter().flat_map(|it| it.partitions()) {
            let id = (topic.clone(), partition.id());
            if partition.leader() >= 0 && ids.contains(&&id) {
                shares.entry(partition.leader()).or_default().push(id);
            }
        }
    }
    Ok(shares)
}

fn ask_logs(
    consumer: &Consumer,
    ids: &[PartitionId],
    patience: Duration,
) -> Result<HashMap<PartitionId, Log>> {
    let starts = consumer.offsets_for_times(list(ids, Offset::Beginning), patience)?;
    let ends = consumer.offsets_for_times(list(ids, Offset::End), patience)?;
    let log = |id: &PartitionId| {
        let [start, end] = [&starts, &ends].map(|list| number(entry(list, id).ok()?.offset()));
        let (start, end) = start.zip(end)?;
        Some((id.clone(), Log { start, end }))
    };
    Ok(ids.iter().filter_map(log).collect())
}

fn entry<'a>(
    answer: &'a TopicPartitionList,
    (topic, partition): &PartitionId,
) -> Result<TopicPartitionListElem<'a>> {
    let found = answer
        .find_partition(topic, *partition)
        .context("the broker left a partition out")?;
    found.error()?;
    Ok(found)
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
