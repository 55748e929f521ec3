//! Publishes to one topic in order, through failures.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::parcel::{Confirmation, Effort, Parcel};
use crate::broker::{Broker, Objection, Receipt, Sink, Topic};
use crate::message::{Record, Records};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A topic's limits are asked for again, before they are held against a record, if they are older.
const FRESH: Duration = Duration::from_secs(1);

/// The queue in front of a [`Sink`]. When the sink gives up, what it had not stored goes first to
/// the next one, so a key may go on as soon as its outputs are queued here. A record that the
/// topic will never take is left out, and its sender is told.
#[derive(Clone)]
pub struct Outbox {
    target: Arc<Target>,
    parcels: mpsc::UnboundedSender<Parcel>,
}

struct Target {
    broker: Arc<dyn Broker>,
    topic: String,
    by_key: bool,
    facts: Mutex<(Topic, Instant)>,
    /// When the oldest parcel that is not stored was queued.
    oldest: Mutex<Option<Instant>>,
    /// Why the last sink gave up, if nothing has been stored since.
    failure: Mutex<Option<String>>,
}

/// Of records that are not stored yet.
pub struct Delay {
    pub topic: String,
    pub since: Instant,
    pub reason: Option<String>,
}

impl Outbox {
    /// With `by_key`, only the records of one key need stay in order.
    pub fn new(broker: Arc<dyn Broker>, topic: String, facts: Topic, by_key: bool) -> Self {
        let facts = Mutex::new((facts, Instant::now()));
        let target = Arc::new(Target {
            broker,
            topic,
            by_key,
            facts,
            oldest: Mutex::default(),
            failure: Mutex::default(),
        });
        let (parcels, inbox) = mpsc::unbounded_channel();
        let courier = Courier {
            target: target.clone(),
            inbox,
            unsent: VecDeque::new(),
            pause: FIRST_PAUSE,
        };
        tokio::spawn(courier.run());
        Self { target, parcels }
    }

    pub fn topic(&self) -> &str {
        &self.target.topic
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.target, &other.target)
    }

    pub fn serves(&self, broker: &Arc<dyn Broker>, topic: &str, by_key: bool) -> bool {
        Arc::ptr_eq(&self.target.broker, broker)
            && self.topic() == topic
            && self.target.by_key == by_key
    }

    pub fn delay(&self) -> Option<Delay> {
        let since = (*self.target.oldest.lock().expect("no holder panics"))?;
        let reason = self
            .target
            .failure
            .lock()
            .expect("no holder panics")
            .clone();
        let topic = self.topic().into();
        Some(Delay {
            topic,
            since,
            reason,
        })
    }

    /// As last heard.
    pub fn facts(&self) -> Topic {
        self.target.facts().0
    }

    /// Why the topic cannot take this record, going by limits that are up to date.
    pub async fn objection(&self, record: &Record<'_>) -> Option<Objection> {
        let (facts, heard) = self.target.facts();
        let objection = facts.objection(record)?;
        if heard.elapsed() < FRESH {
            return Some(objection);
        }
        self.target
            .refresh()
            .await
            .unwrap_or(facts)
            .objection(record)
    }

    /// Connects ahead of the first record, which would otherwise wait for that.
    pub fn warm_up(&self) {
        drop(self.send(Records::default(), Effort::Once));
    }

    pub fn send(&self, records: Records, effort: Effort) -> Confirmation {
        let (parcel, confirmation) = Parcel::new(records, effort);
        // The courier outlives every outbox. If it has panicked, the confirmation says so.
        let _ = self.parcels.send(parcel);
        confirmation
    }
}

impl Target {
    fn facts(&self) -> (Topic, Instant) {
        self.facts.lock().expect("no holder panics").clone()
    }

    fn note_oldest(&self, parcel: Option<&Parcel>) {
        *self.oldest.lock().expect("no holder panics") = parcel.map(|it| it.queued);
    }

    fn note_failure(&self, reason: Option<&String>) {
        *self.failure.lock().expect("no holder panics") = reason.cloned();
    }

    async fn refresh(&self) -> Result<Topic> {
        self.facts.lock().expect("no holder panics").1 = Instant::now();
        let facts = self
            .broker
            .describe(&self.topic)
            .await?
            .context("the topic is gone")?;
        self.facts.lock().expect("no holder panics").0 = facts.clone();
        Ok(facts)
    }

    async fn open(&self) -> Result<Box<dyn Sink>> {
        let mut sink = self
            .broker
            .sink(&self.topic, &self.refresh().await?)
            .await?;
        if self.by_key {
            sink.keep_only_key_order();
        }
        Ok(sink)
    }
}

struct Courier {
    target: Arc<Target>,
    inbox: mpsc::UnboundedReceiver<Parcel>,
    unsent: VecDeque<Parcel>,
    pause: Duration,
}

impl Courier {
    async fn run(mut self) {
        loop {
            if self.unsent.is_empty() {
                let Some(parcel) = self.inbox.recv().await else {
                    return;
                };
                self.unsent.push_back(parcel);
            }
            self.target.note_oldest(self.unsent.front());
            let reason = match self.target.open().await {
                Ok(sink) => self.deliver(sink).await,
                Err(error) => Some(format!("{error:#}")),
            };
            let Some(reason) = reason else { return };

            self.unsent
                .extend(std::iter::from_fn(|| self.inbox.try_recv().ok()));
            for parcel in std::mem::take(&mut self.unsent) {
                if parcel.is_worth_another_try() {
                    self.unsent.push_back(parcel);
                } else {
                    parcel.fail(&reason);
                }
            }
            self.target.note_oldest(self.unsent.front());
            self.target
                .note_failure((!self.unsent.is_empty()).then_some(&reason));
            let records: usize = self.unsent.iter().map(|parcel| parcel.records.len()).sum();
            if records > 0 {
                let topic = self.target.topic.as_str();
                tracing::error!(
                    topic,
                    records,
                    reason,
                    "publishing is stuck, and will be tried again"
                );
            }
            tokio::time::sleep(self.pause).await;
            self.pause = (self.pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// Returns why the sink gave up, or None once every outbox is gone.
    async fn deliver(&mut self, mut sink: Box<dyn Sink>) -> Option<String> {
        let (facts, _) = self.target.facts();
        self.unsent.iter_mut().for_each(|it| it.screen(&facts));
        let mut send = |parcel: Parcel| (sink.send(parcel.records.clone()), parcel);
        let mut sent: VecDeque<(Receipt, Parcel)> = self.unsent.drain(..).map(&mut send).collect();
        let mut failure = None;
        while failure.is_none() || !sent.is_empty() {
            let first_sent = sent.front().map(|(_, parcel)| parcel);
            self.target.note_oldest(self.unsent.front().or(first_sent));
            let receipt = tokio::select! {
                biased;
                receipt = async { (&mut sent[0].0).await }, if !sent.is_empty() => receipt,
                parcel = self.inbox.recv(), if failure.is_none() => {
                    sent.push_back(send(parcel?));
                    continue;
                }
            };
            let (_, mut parcel) = sent.pop_front().expect("its receipt has come");
            match receipt {
                Ok(()) => {
                    self.pause = FIRST_PAUSE;
                    self.target.note_failure(None);
                    parcel.confirm();
                }
                Err(refused) => {
                    let before = parcel.records.len();
                    parcel.heed(&refused);
                    if parcel.records.len() < before {
                        self.pause = FIRST_PAUSE;
                    }
                    if parcel.records.is_empty() {
                        parcel.confirm();
                    } else {
                        self.unsent.push_back(parcel);
                    }
                    if !refused.goes_on {
                        failure.get_or_insert(refused.reason);
                    }
                }
            }
        }
        failure
    }
}
