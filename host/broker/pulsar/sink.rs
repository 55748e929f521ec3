//! Publishes to a topic: chooses each record's partition as Java's client would.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};

use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;

use super::batch::stored_key;
use super::client::{Client, PARTITION_CHECK, Partition};
use super::flight::Parcel;
use super::producer;
use crate::broker::{Receipt, Refused, Sink};
use crate::message::{Record, Records};

pub struct PulsarSink {
    client: Arc<Client>,
    topic: String,
    partition_count: Arc<AtomicU32>,
    producers: Vec<mpsc::UnboundedSender<Parcel>>,
    /// Counts keyless records.
    turn: usize,
    by_key: bool,
}

impl PulsarSink {
    pub fn new(client: Arc<Client>, topic: &str, partitions: u32) -> Self {
        let partition_count = Arc::new(AtomicU32::new(partitions));
        if partitions > 0 {
            let count = Arc::downgrade(&partition_count);
            tokio::spawn(watch(client.clone(), topic.to_owned(), count));
        }
        Self {
            client,
            topic: topic.to_owned(),
            partition_count,
            producers: Vec::new(),
            turn: fastrand::u16(..).into(),
            by_key: false,
        }
    }

    fn add_producers(&mut self) {
        let count = self.partition_count.load(Ordering::Relaxed);
        if self.producers.len() < count.max(1) as usize {
            let added = Partition::all(&self.topic, count).skip(self.producers.len());
            let spawn = |partition| producer::spawn(self.client.clone(), partition);
            self.producers.extend(added.map(spawn));
        }
    }

    #[inline]
    fn route(&mut self, record: &Record<'_>) -> usize {
        let count = self.producers.len();
        let hint = record.partition.and_then(|it| usize::try_from(it).ok());
        if let Some(hint) = hint.filter(|&hint| hint < count) {
            return hint;
        }
        match stored_key(record) {
            Some((key, _)) => java_hash(&key) as usize % count,
            None => {
                self.turn += 1;
                self.turn % count
            }
        }
    }
}

/// `String.hashCode`, without its sign.
#[inline]
pub fn java_hash(key: &str) -> u32 {
    let step = |hash: u32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
    key.encode_utf16().fold(0, step) & 0x7fff_ffff
}

/// Keeps `count` up to date for as long as its sink lives.
async fn watch(client: Arc<Client>, topic: String, count: Weak<AtomicU32>) {
    loop {
        sleep(PARTITION_CHECK).await;
        let Some(count) = count.upgrade() else { return };
        if let Ok(Some(found)) = client.partition_count(&topic, false).await {
            count.fetch_max(found, Ordering::Relaxed);
        }
    }
}

impl Sink for PulsarSink {
    fn keep_only_key_order(&mut self) {
        self.by_key = true;
    }

    fn send(&mut self, records: Arc<Records>) -> Receipt {
        self.add_producers();
        let count = self.producers.len();
        let mut shares: Vec<Vec<usize>> = vec![Vec::new(); count];
        for (index, record) in records.iter().enumerate() {
            let share = &mut shares[self.route(&record)];
            if share.is_empty() {
                share.reserve(2 * records.len() / count);
            }
            share.push(index);
        }
        let shares = self.producers.iter().zip(shares);
        let shares = shares.filter(|(_, indices)| !indices.is_empty());
        let outcomes = shares.map(|(producer, indices)| {
            let (outcome, receiver) = oneshot::channel();
            // If the producer is gone, so is `outcome`, and the receipt says so.
            let _ = producer.send(Parcel {
                records: records.clone(),
                indices,
                by_key: self.by_key,
                outcome,
            });
            receiver
        });
        Box::pin(receipt(outcomes.collect(), records.len()))
    }
}

async fn receipt(
    outcomes: Vec<oneshot::Receiver<Option<Refused>>>,
    records: usize,
) -> Result<(), Refused> {
    let mut all: Option<Refused> = None;
    for outcome in outcomes {
        let unknown = |_| {
            Some(Refused::new(
                (0..records).collect(),
                "the producer has stopped",
            ))
        };
        match (outcome.await.unwrap_or_else(unknown), &mut all) {
            (None, _) => {}
            (Some(refused), Some(all)) => {
                if !refused.goes_on {
                    (all.goes_on, all.reason) = (false, refused.reason);
                }
                all.indices.extend(refused.indices);
                all.rejected.extend(refused.rejected);
            }
            (refused, None) => all = refused,
        }
    }
    all.map_or(Ok(()), |mut refused| {
        refused.indices.sort_unstable();
        refused.indices.dedup();
        refused.rejected.sort_unstable_by_key(|(index, _)| *index);
        Err(refused)
    })
}
