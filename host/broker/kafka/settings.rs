//! librdkafka's settings for each kind of client. A broker's `properties` override the defaults,
//! and config/ has refused those that clash with what is fixed here.

use anyhow::anyhow;
use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;

use crate::config::Kafka;

/// librdkafka's largest batch by default.
const BATCH_BYTES: usize = 1_000_000;

/// A property and its alias.
pub const IN_FLIGHT: [&str; 2] = ["max.in.flight", "max.in.flight.requests.per.connection"];

pub fn admin(broker: &Kafka) -> ClientConfig {
    settings(broker, &[], &[])
}

pub fn consumer(broker: &Kafka, group: &str) -> ClientConfig {
    let mut defaults = vec![
        // A small queue stays in the cache. When it is full, librdkafka would by default stop
        // fetching for a whole second.
        ("queued.max.messages.kbytes", "1024"),
        ("fetch.queue.backoff.ms", "2"),
        // A partition that is resumed waits for the fetch that is under way.
        ("fetch.wait.max.ms", "100"),
        // Finds added partitions.
        ("topic.metadata.refresh.interval.ms", "30000"),
    ];
    if broker
        .properties
        .get("group.protocol")
        .is_none_or(|it| it.eq_ignore_ascii_case("classic"))
    {
        defaults.push(("partition.assignment.strategy", "cooperative-sticky"));
    }
    let fixed = [
        ("group.id", group),
        ("enable.auto.commit", "false"),
        ("enable.auto.offset.store", "false"),
        ("auto.offset.reset", "earliest"),
        // Tells how far the log goes past its last message, so that lag can reach zero.
        ("enable.partition.eof", "true"),
    ];
    settings(broker, &defaults, &fixed)
}

/// The broker applies a topic's size limit to whole batches, so they stay within `max_record`.
pub fn producer(broker: &Kafka, max_record: usize) -> ClientConfig {
    let wanted = broker
        .properties
        .get("batch.size")
        .and_then(|size| size.parse().ok());
    let batch = max_record
        .clamp(1, wanted.unwrap_or(BATCH_BYTES).max(1))
        .to_string();
    let mut defaults = vec![
        ("partitioner", "murmur2_random"),
        // A topic's existence is checked first, so one that is missing has been deleted.
        ("topic.metadata.propagation.max.ms", "5000"),
    ];
    // A broker that has not met the producer takes any sequence number as its first, so a second
    // request could overtake one that was refused. It serves a connection's requests in turn anyway.
    if !broker.properties.contains_key(IN_FLIGHT[0]) {
        defaults.push((IN_FLIGHT[1], "1"));
    }
    let fixed = [
        ("enable.idempotence", "true"),
        // Stops at a batch that fails for good, so that nothing overtakes it.
        ("enable.gapless.guarantee", "true"),
        ("message.timeout.ms", "0"),
        ("batch.size", &batch),
        // The pipeline checks each record against its topic, and bounds what is unconfirmed.
        ("message.max.bytes", "1000000000"),
        ("queue.buffering.max.messages", "0"),
        ("queue.buffering.max.kbytes", "2147483647"),
    ];
    settings(broker, &defaults, &fixed)
}

fn settings(broker: &Kafka, defaults: &[(&str, &str)], fixed: &[(&str, &str)]) -> ClientConfig {
    let properties = broker.properties.iter();
    let properties = properties.map(|(name, value)| (name.as_str(), value.as_str()));
    let mut config = ClientConfig::new();
    config.set("client.id", "reprise");
    config.set("socket.nagle.disable", "true");
    for (name, value) in defaults
        .iter()
        .copied()
        .chain(properties)
        .chain(fixed.iter().copied())
    {
        config.set(name, value);
    }
    config.set("bootstrap.servers", &broker.address);
    config.set("allow.auto.create.topics", "false");
    config.set_log_level(RDKafkaLogLevel::Warning);
    config
}

/// librdkafka's own message would quote the property's value.
pub fn refusal(error: KafkaError) -> anyhow::Error {
    use rdkafka::types::RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN;
    match error {
        KafkaError::ClientConfig(RD_KAFKA_CONF_UNKNOWN, _, name, _) => {
            anyhow!("librdkafka has no property `{name}`")
        }
        KafkaError::ClientConfig(_, _, name, _) => {
            anyhow!("librdkafka does not take this value for property `{name}`")
        }
        KafkaError::ClientCreation(why) if why.starts_with("Unsupported") => {
            let what = why.split(':').next().unwrap_or_default();
            anyhow!("{what}; check the broker's `properties`")
        }
        other => other.into(),
    }
}
