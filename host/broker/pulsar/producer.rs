//! One task for each partition that is published to.
//!
//! It sends all that is queued as one flight, and the next when that is stored. So a lone record
//! waits for nothing, and the busier the broker is, the more records can share an entry.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use hashbrown::HashMap;
use pulsar::proto::ServerError;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};

use super::batch::{self, Envelope};
use super::client::{Client, Partition, pauses, unique_name};
use super::command::Refusal;
use super::connection::{Notice, PATIENCE};
use super::extra::Extra;
use super::flight::{Flight, Parcel};
use super::link::Link;
use super::schema::{self, SchemaId};
use crate::message::Clock;

/// Entries are handed to the connection in pieces of about this size.
const WRITE_BYTES: usize = 256 << 10;

/// An entry that awaits the broker's answer.
struct Sent {
    records: usize,
    size: usize,
    answer: Option<Answer>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Answer {
    Stored,
    /// For the topic's own `maxMessageSize`, which the protocol has no way to ask for.
    TooLarge,
}

struct Producer {
    client: Arc<Client>,
    partition: Partition,
    /// With `sequence`, it lets a broker that deduplicates know an entry that is sent again.
    name: String,
    /// The number of the first entry that is not known to be stored.
    sequence: u64,
    link: Option<Link>,
    /// The limit that the last link's entries were gathered under.
    max_message: usize,
    versions: HashMap<SchemaId, Vec<u8>>,
    /// The largest entry that the topic is known to take.
    proven: usize,
    /// The bytes of records that may share an entry.
    shared_bytes: usize,
}

pub fn spawn(client: Arc<Client>, partition: Partition) -> mpsc::UnboundedSender<Parcel> {
    let (sender, mut queue) = mpsc::unbounded_channel();
    let mut producer = Producer {
        client,
        partition,
        name: unique_name(),
        sequence: 0,
        link: None,
        max_message: 0,
        versions: HashMap::new(),
        proven: 0,
        shared_bytes: batch::MAX_BYTES,
    };
    tokio::spawn(async move {
        let mut failure = None;
        let mut parcels = Vec::new();
        while queue.recv_many(&mut parcels, usize::MAX).await > 0 {
            let mut flight = Flight::new(std::mem::take(&mut parcels));
            if failure.is_none()
                && let Err(error) = producer.publish(&mut flight).await
            {
                let name = producer.partition.name();
                failure = Some(format!("cannot publish to {name}: {error:#}"));
            }
            flight.land(failure.as_deref());
        }
    });
    sender
}

impl Producer {
    /// Rides out a short absence, such as a topic's move to another broker.
    async fn publish(&mut self, flight: &mut Flight) -> Result<()> {
        let (mut deadline, mut pauses) = (None, pauses());
        while let Err(error) = self.attempt(flight).await {
            let deadline = *deadline.get_or_insert_with(|| Instant::now() + PATIENCE);
            if Refusal::is_lasting(&error) || Instant::now() > deadline {
                return Err(error);
            }
            // The broker went on past that entry, and would now take it for a repeat.
            if Refusal::code_of(&error) == Some(ServerError::ChecksumError) {
                self.name = unique_name();
            }
            tracing::debug!(error = format!("{error:#}"), "publishing again");
            sleep(pauses.next().unwrap_or_default()).await;
        }
        Ok(())
    }

    /// Keeps the link only if all goes well.
    async fn attempt(&mut self, flight: &mut Flight) -> Result<()> {
        let mut link = match self.link.take().filter(|link| !link.inbox.is_closed()) {
            Some(link) => link,
            None => {
                self.versions.clear();
                let owner = self.client.owner(&self.partition).await?;
                // Gathered differently, other records would have the old entries' numbers.
                if std::mem::replace(&mut self.max_message, owner.max_message) != owner.max_message
                {
                    self.name = unique_name();
                }
                let anchor = self.client.anchor(&self.partition.topic);
                Link::producer(owner, &self.partition.name(), &self.name, anchor).await?
            }
        };
        while !flight.is_done() {
            let mut sent = Vec::new();
            let written = self.send(&link, flight, &mut sent).await;
            let answered = self.hear(&mut link, &mut sent).await;
            self.note(&sent, flight);
            answered.and(written)?;
        }
        self.link = Some(link);
        Ok(())
    }

    /// Sends entries up to the first that cannot be sent. The broker goes on past one that it finds
    /// too large, so none follows an entry that is larger than any that it has taken.
    async fn send(&mut self, link: &Link, flight: &mut Flight, sent: &mut Vec<Sent>) -> Result<()> {
        let connection = &link.connection;
        let limit = connection.max_message;
        // Metadata can make a record several times its size.
        let shared_bytes = self.shared_bytes.min(limit / 8);
        let now = Clock::System.now();
        let (mut out, mut entry, mut skipped) = (Vec::new(), Vec::new(), 0);
        let outcome = loop {
            batch::gather(flight.left(skipped), shared_bytes, &mut entry);
            let Some(first) = entry.first() else {
                break Ok(());
            };
            let schema = Extra::read(first.value_extra).schema;
            if let Some(id) = schema.filter(|id| !self.versions.contains_key(id)) {
                match schema::register(connection, &self.partition, id).await {
                    Ok(version) => self.versions.insert(id, version),
                    Err(error) => break Err(error),
                };
            }
            let envelope = Envelope {
                producer_id: link.id,
                producer_name: &self.name,
                sequence: self.sequence + sent.len() as u64,
                schema_version: schema.map(|id| &self.versions[&id][..]),
                now,
            };
            let Some(size) = batch::put_frame(&mut out, &envelope, &entry, limit) else {
                // Only from the front, so that entries that are sent again keep their numbers.
                match (sent.len(), entry.len()) {
                    (0, 1) => flight.leave_out(0),
                    (0, _) => self.shared_bytes = shared_bytes / 2,
                    _ => {}
                }
                break Ok(());
            };
            sent.push(Sent {
                records: entry.len(),
                size,
                answer: None,
            });
            skipped += entry.len();
            if size > self.proven {
                break Ok(());
            }
            if out.len() >= WRITE_BYTES {
                connection.write(std::mem::take(&mut out));
            }
        };
        connection.write(out);
        outcome
    }

    /// Receipts come in order, but a refusal can come before those of earlier entries.
    async fn hear(&self, link: &mut Link, sent: &mut [Sent]) -> Result<()> {
        let mut first_open = 0;
        while first_open < sent.len() {
            let notice = timeout(PATIENCE, link.inbox.recv()).await;
            let (sequence, answer) = match notice.ok().context("the broker did not answer")? {
                Some(Notice::Stored(sequence)) => (sequence, Answer::Stored),
                Some(Notice::Refused(sequence, it)) if it.is_too_large() => {
                    (sequence, Answer::TooLarge)
                }
                Some(Notice::Refused(_, refusal)) => bail!(refusal),
                _ => bail!("the broker let go of the producer"),
            };
            let index = sequence.wrapping_sub(self.sequence) as usize;
            let is_in_order = index == first_open || answer == Answer::TooLarge;
            ensure!(
                is_in_order && index < sent.len(),
                "the broker confirmed entries out of order"
            );
            sent[index].answer = Some(answer);
            first_open += sent[first_open..]
                .iter()
                .take_while(|it| it.answer.is_some())
                .count();
        }
        Ok(())
    }

    fn note(&mut self, sent: &[Sent], flight: &mut Flight) {
        let mut skipped = 0;
        for entry in sent {
            match entry.answer {
                Some(Answer::Stored) => {
                    flight.store(skipped, entry.records);
                    self.proven = self.proven.max(entry.size);
                }
                Some(Answer::TooLarge) if entry.records == 1 => flight.leave_out(skipped),
                Some(Answer::TooLarge) => {
                    self.shared_bytes = self.shared_bytes.min(entry.size / 2);
                    skipped += entry.records;
                }
                None => skipped += entry.records,
            }
        }
        let refused = sent.iter().filter(|it| it.answer == Some(Answer::TooLarge));
        let Some(smallest) = refused.map(|it| it.size).min() else {
            self.sequence += sent.iter().take_while(|it| it.answer.is_some()).count() as u64;
            return;
        };
        // What is left is gathered anew, and no number may stand for two entries.
        self.sequence += sent.len() as u64;
        if smallest <= self.proven {
            self.proven = 0;
        }
    }
}
