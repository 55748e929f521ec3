//! The compacted topic that takes marks too large for commit metadata, on a stop or a revoke.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rdkafka::consumer::Consumer as _;
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{Message, TopicPartitionList};
use xxhash_rust::xxh3::xxh3_64;

use super::marks::{Marks, Pointer};
use super::voice::PartitionId;
use super::{Kafka, PATIENCE, offsets, settings};
use crate::broker::topic_safe;

/// Well within the size that brokers take by default.
const PIECE: usize = 512 << 10;

fn topic(group: &str) -> String {
    format!("{}.reprise-progress", topic_safe(group))
}

pub async fn write(
    kafka: &Kafka,
    group: &str,
    all: &[(&PartitionId, &Marks)],
) -> Result<Vec<Pointer>> {
    let topic = topic(group);
    let ((source, _), _) = all[0];
    kafka
        .create(&topic, 1, source, &[("cleanup.policy", "compact")])
        .await?;
    let settings = settings::producer(&kafka.config, PIECE);
    let producer: FutureProducer<_> = settings.create_with_context(kafka.voice.clone())?;
    let store = async |((source, partition), marks): &(&PartitionId, &Marks)| {
        let bytes = marks.to_bytes();
        let mut offsets = Vec::new();
        for (number, piece) in bytes.chunks(PIECE).enumerate() {
            let key = format!("{source}/{partition}/{number}");
            let record = FutureRecord::to(&topic)
                .partition(0)
                .key(&key)
                .payload(piece);
            let stored = producer
                .send(record, PATIENCE)
                .await
                .map_err(|(error, _)| error)?;
            offsets.push(stored.offset.try_into()?);
        }
        Ok(Pointer {
            offsets,
            checksum: xxh3_64(&bytes),
        })
    };
    futures::future::try_join_all(all.iter().map(store)).await
}

/// Blocks. The marks that each pointer names, unless they are gone.
pub fn read(kafka: &Kafka, group: &str, pointers: &[&Pointer]) -> Result<Vec<Option<Marks>>> {
    let wanted = || pointers.iter().flat_map(|pointer| &pointer.offsets);
    let (Some(&first), Some(&last)) = (wanted().min(), wanted().max()) else {
        return Ok(vec![None; pointers.len()]);
    };
    let (consumer, id) = (kafka.consumer(group)?, (topic(group), 0));
    if offsets::partition_count_once_known(consumer.client(), &id.0)?.is_none() {
        return Ok(vec![None; pointers.len()]);
    }
    let mut list = TopicPartitionList::new();
    offsets::add(&mut list, &id, offsets::at(first), "");
    consumer.assign(&list)?;

    let (mut pieces, began) = (std::collections::HashMap::new(), Instant::now());
    loop {
        ensure!(began.elapsed() < PATIENCE, "timed out reading `{}`", id.0);
        let record = match consumer.poll(PATIENCE) {
            None => continue,
            Some(Err(rdkafka::error::KafkaError::PartitionEOF(_))) => break,
            Some(record) => record.with_context(|| format!("reading `{}`", id.0))?,
        };
        let offset = record.offset().cast_unsigned();
        if wanted().any(|&wanted| wanted == offset) {
            pieces.insert(offset, record.payload().unwrap_or_default().to_vec());
        }
        if offset >= last {
            break;
        }
    }
    let marks = |pointer: &&Pointer| {
        let found = pointer
            .offsets
            .iter()
            .filter_map(|offset| pieces.remove(offset));
        let bytes: Vec<u8> = found.flatten().collect();
        Marks::from_bytes(&bytes).filter(|_| xxh3_64(&bytes) == pointer.checksum)
    };
    Ok(pointers.iter().map(marks).collect())
}
