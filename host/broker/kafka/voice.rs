//! What librdkafka has to say, as log lines.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, TopicPartitionList};

use crate::config::Kafka;
use crate::log::Repeat;
use crate::text::printable;

/// Parts of the names of properties whose values librdkafka might quote, and must not.
const SECRET: [&str; 6] = [
    "password",
    "secret",
    "username",
    "pem",
    "jaas",
    "oauthbearer.config",
];

/// Warnings about Reprise's own choices: each client is given all of the broker's properties, and
/// producers are gapless.
const NOISE: [&str; 2] = [
    "will be ignored by this",
    "enable.gapless.guarantee is experimental",
];

/// A topic and a partition of it.
pub type PartitionId = (String, i32);

#[derive(Clone)]
pub struct Voice {
    secrets: Arc<[String]>,
}

impl Voice {
    pub fn new(broker: &Kafka) -> Self {
        let secret = |(name, value): (&String, &String)| {
            let secret = !value.is_empty() && SECRET.iter().any(|part| name.contains(part));
            secret.then(|| value.clone())
        };
        Self {
            secrets: broker.properties.iter().filter_map(secret).collect(),
        }
    }

    /// Without the thread's name or any secret.
    pub fn tidy(&self, line: &str) -> String {
        let line = line
            .strip_prefix("[thrd:")
            .and_then(|rest| rest.split_once("]: "))
            .map_or(line, |(_, text)| text);
        let scrub = |line: String, secret: &String| line.replace(secret, "***");
        printable(&self.secrets.iter().fold(line.to_owned(), scrub)).into()
    }

    /// With the `debug` property, a new client lists its properties before its log level is set.
    pub fn hear(&self, syslog_level: i32, line: &str) {
        if syslog_level < RDKafkaLogLevel::Debug as i32 {
            self.warn(line);
        }
    }

    pub fn warn(&self, line: &str) {
        let line = self.tidy(line);
        let repeat = Repeat {
            level: tracing::Level::WARN,
            pipeline: None,
            plugin: None,
            line: "kafka",
            kind: None,
            reason: &line,
        };
        if !NOISE.iter().any(|noise| line.contains(noise)) && repeat.is_news() {
            tracing::warn!("kafka: {line}");
        }
    }
}

impl ClientContext for Voice {
    fn log(&self, level: RDKafkaLogLevel, _: &str, line: &str) {
        self.hear(level as i32, line);
    }
}

pub enum Rebalance {
    Assign(Vec<PartitionId>),
    Revoke(Vec<PartitionId>),
}

/// A consumer's context. It notes rebalances for the reader, which answers them in its own time.
pub struct Member {
    pub voice: Voice,
    rebalances: Mutex<Vec<Rebalance>>,
    doubt: AtomicBool,
}

impl Member {
    pub fn new(voice: Voice) -> Self {
        Self {
            voice,
            rebalances: Mutex::default(),
            doubt: AtomicBool::default(),
        }
    }

    /// Whether a request to the group's coordinator has timed out since the last call.
    pub fn take_doubt(&self) -> bool {
        self.doubt.swap(false, Ordering::Relaxed)
    }

    pub fn next_rebalance(&self) -> Option<Rebalance> {
        let mut rebalances = self.rebalances.lock().expect("no holder panics");
        (!rebalances.is_empty()).then(|| rebalances.remove(0))
    }
}

impl ClientContext for Member {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, line: &str) {
        // Only this line tells of it.
        if facility == "REQTMOUT"
            && line.contains("GroupCoordinator")
            && !line.contains("Timed out 0 in-flight")
        {
            self.doubt.store(true, Ordering::Relaxed);
        }
        self.voice.log(level, facility, line);
    }

    fn error(&self, _: KafkaError, reason: &str) {
        self.voice.warn(reason);
    }
}

impl ConsumerContext for Member {
    fn rebalance(
        &self,
        _: &BaseConsumer<Self>,
        kind: RDKafkaRespErr,
        list: &mut TopicPartitionList,
    ) {
        let partitions = list.elements();
        let partitions = partitions
            .iter()
            .map(|it| (it.topic().into(), it.partition()))
            .collect();
        let rebalance = match kind {
            RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS => Rebalance::Assign(partitions),
            _ => Rebalance::Revoke(partitions),
        };
        self.rebalances
            .lock()
            .expect("no holder panics")
            .push(rebalance);
    }
}
