//! The thread that gives records to librdkafka, and reads its delivery reports.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::Result;
use rdkafka::client::Client;
use rdkafka::types::{RDKafkaErrorCode, RDKafkaType};

use super::ledger::Ledger;
use super::pacing::Pacing;
use super::{Refusals, Reply, Request, hasten_producer_id};
use crate::broker::kafka::native::{self, Delivery, Event, Queue};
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
        // A report is of one batch, which is stored whole or not at all.
        let mut batch = event.deliveries().peekable();
        let Some(first) = batch.peek() else { return };
        let took = first.took();
        if first.error().is_none() {
            batch.for_each(|it| self.ledger.report(it.tag(), it.error()));
        } else {
            let batch: Vec<_> = batch.collect();
            self.blame(&batch);
            (batch.iter()).for_each(|it| self.ledger.report(it.tag(), it.error()));
        }
        self.pacing.note_reported(took, self.ledger.unreported);
    }

    /// Rejects the records that the batch was refused for, if it is known which they are.
    fn blame(&mut self, batch: &[Delivery<'_>]) {
        use RDKafkaErrorCode::*;
        let with = |error| batch.iter().filter(move |it| it.error() == Some(error));
        let are_named = batch.len() == 1 || with(InvalidDifferentRecord).count() > 0;
        let bytes: usize = match batch[0].error() {
            Some(MessageSizeTooLarge | MessageBatchTooLarge) if are_named => {
                return self.ledger.reject(batch[0].tag(), Objection::FoundTooLarge);
            }
            _ if are_named => {
                let reject = |it: &Delivery| self.ledger.reject(it.tag(), Objection::FoundInvalid);
                return with(InvalidRecord).for_each(reject);
            }
            Some(MessageSizeTooLarge | MessageBatchTooLarge) => {
                native::setting(&*self.client, c"batch.size")
            }
            Some(InvalidRecord) => batch.iter().map(Delivery::size).sum(),
            _ => return,
        };
        self.refusals.note(&self.name, &self.facts, bytes / 2);
    }
}
