//! An idempotent producer for one topic, on a thread of its own.

mod ledger;
mod pacing;
mod producer;
mod refusals;

use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::Result;
use rdkafka::ClientContext;
use rdkafka::client::Client;
use tokio::sync::oneshot;

use super::Kafka;
use super::native::Queue;
use crate::broker::{Receipt, Refused, Sink, Topic};
use crate::message::Records;
use producer::Producer;
pub use refusals::Refusals;

pub struct KafkaSink {
    requests: mpsc::Sender<Request>,
    /// The thread waits on this.
    reports: Arc<Queue>,
}

type Reply = oneshot::Sender<Result<(), Refused>>;

enum Request {
    Send(Arc<Records>, Reply),
    Close,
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
        let producer = Producer::new(kafka, topic, facts)?;
        let reports = producer.reports.clone();
        let (requests, inbox) = mpsc::channel();
        std::thread::Builder::new()
            .name("kafka-producer".into())
            .spawn(move || producer.run(&inbox))?;
        Ok(Self { requests, reports })
    }

    fn ask(&self, request: Request) {
        // The thread outlives the sink. If it has panicked, the receipts say so.
        let _ = self.requests.send(request);
        self.reports.interrupt();
    }
}

impl Sink for KafkaSink {
    fn send(&mut self, records: Arc<Records>) -> Receipt {
        if records.is_empty() {
            return Box::pin(async { Ok(()) });
        }
        let (reply, result) = oneshot::channel();
        self.ask(Request::Send(records, reply));
        Box::pin(async {
            result
                .await
                .expect("every record is reported before the thread ends")
        })
    }
}

impl Drop for KafkaSink {
    fn drop(&mut self) {
        self.ask(Request::Close);
    }
}
