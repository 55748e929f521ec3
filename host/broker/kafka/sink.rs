use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::Result;
use rdkafka::ClientContext;
use rdkafka::client::Client;
use rdkafka::types::{RDKafkaErrorCode, RDKafkaType};
use slab::Slab;
use tokio::sync::oneshot;

use super::native::{self, Handle, Queue};
use super::voice::Voice;
use super::{Kafka, settings};
use crate::broker::{Receipt, Refused, Sink, Topic};
use crate::message::{Record, Records};

const SYSLOG_DEBUG: i32 = 7;

/// An idempotent producer for one topic, and a thread that counts its delivery reports.
pub struct KafkaSink {
    topic: native::Topic,
    partitions: u32,
    shared: Arc<Shared>,
}

struct Shared {
    reports: Queue,
    producer: Arc<dyn Handle>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    sends: Slab<Send>,
    /// The first failure, after which nothing more is sent.
    failure: Option<RDKafkaErrorCode>,
    dropped: bool,
}

struct Send {
    unreported: usize,
    refused: Vec<usize>,
    too_large: Vec<usize>,
    receipt: oneshot::Sender<Result<(), Refused>>,
}

/// Goes with a record to its delivery report: the send above, the record's index below.
fn tag(send: usize, index: usize) -> usize {
    send << 32 | index
}

fn untag(tag: usize) -> (usize, usize) {
    (tag >> 32, tag as u32 as usize)
}

/// Blocks. librdkafka asks for a producer's id when metadata arrives, or else after half a second.
/// The first metadata comes too early, over a bootstrap connection that is then closed.
pub fn hasten_producer_id(producer: &Client<impl ClientContext>, topic: &str) {
    for _ in 0..2 {
        drop(producer.fetch_metadata(Some(topic), Duration::from_millis(500)));
    }
}

impl KafkaSink {
    pub fn new(kafka: &Kafka, topic: &str, facts: &Topic) -> Result<Self> {
        let settings = settings::producer(&kafka.config, facts.max_record);
        let config = settings.create_native_config().map_err(settings::refusal)?;
        native::report_deliveries(&config);
        let kind = RDKafkaType::RD_KAFKA_PRODUCER;
        let producer = Arc::new(Client::new(&settings, config, kind, kafka.voice.clone())?);
        let shared = Arc::new(Shared {
            reports: Queue::main(producer.clone()),
            producer: producer.clone(),
            state: Mutex::default(),
        });
        let (client, name) = (producer.clone(), topic.to_owned());
        tokio::task::spawn_blocking(move || hasten_producer_id(&client, &name));
        let topic = native::Topic::new(producer, topic)?;
        let (counter, voice) = (shared.clone(), kafka.voice.clone());
        std::thread::Builder::new()
            .name("kafka-reports".into())
            .spawn(move || counter.count_reports(&voice))?;
        Ok(Self {
            topic,
            partitions: facts.partitions,
            shared,
        })
    }

    /// Stops at the first refusal, and returns the index from which nothing was tried.
    fn queue(&self, send: usize, records: &Records) -> (usize, Vec<(usize, RDKafkaErrorCode)>) {
        let is_plain =
            |it: Record| it.headers.is_empty() && it.partition.is_none() && it.timestamp.is_none();
        let mut next = 0;
        while next < records.len() {
            let plain = (next..records.len())
                .take_while(|&index| is_plain(records.get(index)))
                .count();
            let refused = if plain > 0 {
                let run = (next..next + plain).map(|index| (tag(send, index), records.get(index)));
                self.topic.produce_plain(run)
            } else {
                let (tag, mut record) = (tag(send, next), records.get(next));
                record.partition = record
                    .partition
                    .filter(|&it| it.cast_unsigned() < self.partitions);
                Vec::from_iter(
                    self.topic
                        .produce(tag, record)
                        .err()
                        .map(|error| (tag, error)),
                )
            };
            next += plain.max(1);
            if !refused.is_empty() {
                return (next, refused);
            }
        }
        (next, Vec::new())
    }
}

impl Sink for KafkaSink {
    fn send(&mut self, records: Arc<Records>) -> Receipt {
        if records.is_empty() {
            return Box::pin(async { Ok(()) });
        }
        let (receipt, result) = oneshot::channel();
        let (send, failure) = {
            let mut state = self.shared.state();
            let send = Send {
                unreported: records.len(),
                refused: Vec::new(),
                too_large: Vec::new(),
                receipt,
            };
            (state.sends.insert(send), state.failure)
        };
        let (tried, refused) = match failure {
            None => self.queue(send, &records),
            Some(_) => (0, Vec::new()),
        };
        if let Some(error) = failure.or(refused.first().map(|(_, error)| *error)) {
            let untried = (tried..records.len()).map(|index| (tag(send, index), error));
            let mut state = self.shared.state();
            refused
                .into_iter()
                .chain(untried)
                .for_each(|(tag, error)| state.report(tag, Some(error)));
        }
        Box::pin(async {
            result
                .await
                .expect("every record is reported before the thread ends")
        })
    }
}

impl Drop for KafkaSink {
    fn drop(&mut self) {
        self.shared.state().dropped = true;
        self.shared.reports.interrupt();
    }
}

impl Shared {
    fn count_reports(&self, voice: &Voice) {
        loop {
            let event = self.reports.next_event(Duration::from_secs(1));
            // Debug lines quote properties.
            if let Some((..SYSLOG_DEBUG, line)) = event.as_ref().and_then(native::Event::log) {
                voice.warn(&line);
            }
            let mut state = self.state();
            let mut deliveries = event
                .iter()
                .flat_map(native::Event::deliveries)
                .enumerate()
                .peekable();
            while let Some((place, (tag, error))) = deliveries.next() {
                use RDKafkaErrorCode::{MessageBatchTooLarge, MessageSizeTooLarge};
                // An event is one batch. Only a record that had one to itself is surely at fault.
                if matches!(error, Some(MessageSizeTooLarge | MessageBatchTooLarge))
                    && place == 0
                    && deliveries.peek().is_none()
                {
                    let (send, index) = untag(tag);
                    state.sends[send].too_large.push(index);
                }
                state.report(tag, error);
            }
            if state.dropped && state.sends.is_empty() {
                return;
            }
            if state.dropped || state.failure.is_some() {
                native::purge(&*self.producer, state.dropped);
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }
}

impl State {
    #[inline]
    fn report(&mut self, tag: usize, error: Option<RDKafkaErrorCode>) {
        let (key, index) = untag(tag);
        let send = &mut self.sends[key];
        if let Some(error) = error {
            send.refused.push(index);
            // The purge that a fatal error brings about may be reported before its cause.
            if matches!(self.failure, None | Some(RDKafkaErrorCode::PurgeQueue)) {
                self.failure = Some(error);
            }
        }
        send.unreported -= 1;
        if send.unreported == 0 {
            let Send {
                mut refused,
                mut too_large,
                receipt,
                ..
            } = self.sends.remove(key);
            refused.sort_unstable();
            too_large.sort_unstable();
            let failure = self.failure.filter(|_| !refused.is_empty());
            let refusal = failure.map(|error| Refused {
                too_large,
                ..Refused::new(refused, error)
            });
            let _ = receipt.send(refusal.map_or(Ok(()), Err));
        }
    }
}
