//! The thread that gives records to librdkafka, and reads its delivery reports.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::Result;
use rdkafka::client::Client;
use rdkafka::types::{RDKafkaErrorCode, RDKafkaType};

use super::ledger::Ledger;
use super::pacing::Pacing;
use super::{Refusals, Reply, Request, hasten_producer_id};
use crate::broker::kafka::native::{self, Event, Queue};
use crate::broker::kafka::voice::Voice;
use crate::broker::kafka::{Kafka, settings};
use crate::broker::{Objection, Topic};
use crate::message::{Record, Records};

pub struct Producer {
    pub reports: Arc<Queue>,
    topic: native::Topic,
    client: Arc<Client<Voice>>,
    name: String,
    facts: Topic,
    refusals: Refusals,
    ledger: Ledger,
    pacing: Pacing,
}

impl Producer {
    pub fn new(kafka: &Kafka, topic: &str, facts: &Topic) -> Result<Self> {
        let largest_batch = kafka.refusals.largest_batch(topic, facts);
        let settings = settings::producer(&kafka.config, largest_batch);
        let config = settings.create_native_config().map_err(settings::refusal)?;
        native::report_deliveries(&config);
        let kind = RDKafkaType::RD_KAFKA_PRODUCER;
        let client = Arc::new(Client::new(&settings, config, kind, kafka.voice.clone())?);
        let (asker, name) = (client.clone(), topic.to_owned());
        tokio::task::spawn_blocking(move || hasten_producer_id(&asker, &name));
        let linger_ms: f64 = native::setting(&*client, c"linger.ms");
        Ok(Self {
            reports: Arc::new(Queue::main(client.clone())),
            topic: native::Topic::new(client.clone(), topic)?,
            client,
            name: topic.into(),
            facts: facts.clone(),
            refusals: kafka.refusals.clone(),
            ledger: Ledger::default(),
            pacing: Pacing::new(Duration::from_secs_f64(linger_ms / 1000.0)),
        })
    }

    pub fn run(mut self, requests: &mpsc::Receiver<Request>) {
        let (reports, mut held, mut closed) = (self.reports.clone(), Vec::new(), false);
        while !closed || self.ledger.unreported > 0 {
            let patience = Duration::from_millis(if held.is_empty() { 1000 } else { 10 });
            if let Some(event) = reports.next_event(patience) {
                self.read(&event);
            }
            for request in requests.try_iter() {
                match request {
                    Request::Send(records, reply) => held.push((records, reply)),
                    Request::Close => closed = true,
                }
            }
            let now = Instant::now();
            if closed || self.pacing.is_open(self.ledger.unreported, now) {
                for (records, reply) in held.drain(..) {
                    self.pacing.note_sent(now);
                    self.send(&records, reply);
                }
            }
            if closed || self.ledger.failure.is_some() {
                native::purge(&*self.client, closed);
            }
        }
    }

    fn send(&mut self, records: &Records, reply: Reply) {
        let (first_tag, mut next) = (self.ledger.open(records.len(), reply), 0);
        while next < records.len() && self.ledger.failure.is_none() {
            next += self.queue(records, next, first_tag);
        }
        for untried in next..records.len() {
            self.ledger.report(first_tag + untried, self.ledger.failure);
        }
    }

    /// Queues as many records from `first` on as one call takes, and counts them.
    fn queue(&mut self, records: &Records, first: usize, first_tag: usize) -> usize {
        let is_plain =
            |it: &Record| it.headers.is_empty() && it.partition.is_none() && it.timestamp.is_none();
        let mut record = records.get(first);
        if is_plain(&record) {
            let tagged =
                (first..records.len()).map(|index| (first_tag + index, records.get(index)));
            let (count, refused) = self
                .topic
                .produce_plain(tagged.take_while(|it| is_plain(&it.1)));
            for (tag, error) in refused {
                self.ledger.report(tag, Some(error));
            }
            return count;
        }
        record
            .partition
            .take_if(|it| it.cast_unsigned() >= self.facts.partitions);
        if let Err(error) = self.topic.produce(first_tag + first, record) {
            self.ledger.report(first_tag + first, Some(error));
        }
        1
    }

    fn read(&mut self, event: &Event<'_>) {
        if let Some((level, line)) = event.log() {
            self.client.context().hear(level, &line);
        }
        // A report is of one batch.
        let (is_alone, mut took, mut refused_bytes) = (event.records() == 1, None, 0);
        for delivery in event.deliveries() {
            took.get_or_insert_with(|| delivery.took());
            let (tag, error) = (delivery.tag(), delivery.error());
            match error.and_then(objection) {
                Some(objection) if is_alone => {
                    self.ledger.reject(tag, objection);
                    self.refusals.note_culprit(&self.name);
                }
                Some(_) => refused_bytes += 1 + delivery.size(),
                None => {}
            }
            // Before the report, which lets the next producer begin.
            if refused_bytes > 0 {
                self.refusals.note(&self.name, &self.facts, refused_bytes);
            }
            self.ledger.report(tag, error);
        }
        if let Some(took) = took {
            self.pacing.note_reported(took, self.ledger.unreported);
        }
    }
}

/// The errors that a batch's own content brings about.
fn objection(error: RDKafkaErrorCode) -> Option<Objection> {
    use RDKafkaErrorCode::*;
    match error {
        MessageSizeTooLarge | MessageBatchTooLarge => Some(Objection::FoundTooLarge),
        InvalidRecord | InvalidDifferentRecord => Some(Objection::FoundInvalid),
        _ => None,
    }
}
