//! `[pipelines.NAME]`.

use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;

use super::value::duration;
use super::{
    Broker, BrokerKind, Destination, Order, Pipeline, RetryMode, Start, Table, Value, plugins,
    topics,
};

const KEYS: [&str; 18] = [
    "broker",
    "topics",
    "group",
    "start",
    "order",
    "concurrency",
    "rate",
    "buffer",
    "breaker",
    "output",
    "retry_mode",
    "retry_topic",
    "commit_interval",
    "drain_timeout",
    "filters",
    "handler",
    "retry",
    "recover",
];
const STARTS: [(&str, Start); 2] = [("earliest", Start::Earliest), ("latest", Start::Latest)];
const ORDERS: [(&str, Order); 3] = [
    ("key", Order::Key),
    ("partition", Order::Partition),
    ("none", Order::None),
];
const RETRY_MODES: [(&str, RetryMode); 3] = [
    ("memory", RetryMode::Memory),
    ("redeliver", RetryMode::Redeliver),
    ("topic", RetryMode::Topic),
];
const BREAKER_AFTER: u32 = 100;
const HOUR: Duration = Duration::from_hours(1);

pub(super) fn read(name: String, table: &Table, brokers: &[Broker]) -> Result<Pipeline> {
    table.only(&KEYS)?;
    let broker = match brokers {
        [only] if table.get("broker").is_none() => only,
        _ => table.required("broker", |value| broker(value, brokers))?,
    };
    let kind = &broker.kind;
    let plugin = |value: &Value| plugins::read(value, kind);
    let pipeline = Pipeline {
        name,
        broker: broker.name.clone(),
        topics: table.required("topics", |value| topics::read_list(value, kind))?,
        group: table.required("group", group)?,
        start: table
            .optional("start", |value| value.choice(&STARTS))?
            .unwrap_or(Start::Earliest),
        order: table
            .optional("order", |value| value.choice(&ORDERS))?
            .unwrap_or(Order::Key),
        concurrency: table
            .optional("concurrency", |value| value.integer(1..=10_000))?
            .unwrap_or(64),
        rate: table.optional("rate", rate)?,
        buffer: table.optional("buffer", buffer)?.unwrap_or(64 << 20),
        breaker: table
            .optional("breaker", breaker)?
            .unwrap_or(Some(BREAKER_AFTER)),
        output: table.optional("output", |value| output(value, broker, brokers))?,
        retry_mode: table
            .optional("retry_mode", |value| value.choice(&RETRY_MODES))?
            .unwrap_or(RetryMode::Memory),
        retry_topic: table.optional("retry_topic", |value| topics::read(value, kind))?,
        commit_interval: table
            .optional("commit_interval", commit_interval)?
            .unwrap_or(Duration::from_secs(1)),
        drain_timeout: table
            .optional("drain_timeout", drain_timeout)?
            .unwrap_or(Duration::from_secs(25)),
        filters: table
            .optional("filters", |value| value.list(plugin))?
            .unwrap_or_default(),
        handler: table.required("handler", plugin)?,
        retry: table
            .optional("retry", plugin)?
            .unwrap_or_else(|| plugins::built_in("exponential", table)),
        recover: table
            .optional("recover", |value| plugins::read_recover(value, kind))?
            .unwrap_or_else(|| vec![plugins::built_in("dead-letter", table)]),
        place: table.place(),
    };
    check(&pipeline, kind)?;
    Ok(pipeline)
}

fn check(pipeline: &Pipeline, kind: &BrokerKind) -> Result<()> {
    let refuse = |key, problem| Err(pipeline.place.error(Some(key), problem));
    if pipeline.topics.is_empty() {
        return refuse("topics", "`topics` is empty");
    }
    if pipeline.retry_topic.is_some() && pipeline.retry_mode != RetryMode::Topic {
        return refuse("retry_topic", "`retry_topic` needs retry_mode = \"topic\"");
    }
    if let (BrokerKind::Pulsar(_), Order::Partition, RetryMode::Redeliver) =
        (kind, pipeline.order, pipeline.retry_mode)
    {
        return refuse(
            "retry_mode",
            "on Pulsar, \"redeliver\" cannot go with order = \"partition\": a negative acknowledgement on a \
             Failover subscription replays every unacknowledged message; use \"memory\" or \"topic\"",
        );
    }
    Ok(())
}

fn broker<'a>(value: &Value, brokers: &'a [Broker]) -> Result<&'a Broker> {
    let name = value.trimmed()?;
    let choices: Vec<_> = brokers
        .iter()
        .map(|broker| (broker.name.as_str(), broker))
        .collect();
    // Two brokers' names may differ in letter case alone.
    brokers
        .iter()
        .find(|broker| broker.name == name)
        .map_or_else(|| value.choice(&choices), Ok)
}

fn group(value: &Value) -> Result<String> {
    let group = value.trimmed()?;
    if group.len() > 255 || group.contains(char::is_control) {
        return Err(value.must_be("at most 255 bytes long, with no control characters"));
    }
    Ok(group)
}

pub const RATE_FORM: &str = "a number of calls in a time, such as \"100/s\" or \"30/m\", from 1 a day to 10 million a second";

fn rate(value: &Value) -> Result<f64> {
    value.parse(RATE_FORM, parse_rate)
}

/// In calls a second.
pub fn parse_rate(text: &str) -> Option<f64> {
    let (calls, period) = text.split_once('/')?;
    let period = match period.trim() {
        unit if unit.starts_with(char::is_alphabetic) => duration(&format!("1{unit}")),
        period => duration(period),
    };
    // Longer periods would let "100/M" mean a month where a minute was meant.
    let period = period.filter(|period| *period <= 24 * HOUR)?;
    let rate = calls.trim().parse::<f64>().ok()? / period.as_secs_f64();
    (1.0 / 86_400.0..=1e7).contains(&rate).then_some(rate)
}

fn buffer(value: &Value) -> Result<usize> {
    value.size(ByteSize::mib(1)..=ByteSize::gib(64))
}

fn commit_interval(value: &Value) -> Result<Duration> {
    value.duration(Duration::from_millis(1)..=HOUR)
}

fn drain_timeout(value: &Value) -> Result<Duration> {
    value.duration(Duration::ZERO..=HOUR)
}

fn breaker(value: &Value) -> Result<Option<u32>> {
    let Some(table) = value.as_table() else {
        let on = value
            .boolean()
            .map_err(|_| value.must_be("false, or a table such as { after = 100 }"))?;
        return Ok(on.then_some(BREAKER_AFTER));
    };
    let after = table
        .only(&["after"])?
        .optional("after", |value| value.integer(1..=1_000_000))?;
    Ok(after.or(Some(BREAKER_AFTER)))
}

fn output(value: &Value, source: &Broker, brokers: &[Broker]) -> Result<Destination> {
    let (broker, topic) = match value.as_table() {
        Some(table) => (
            table
                .only(&["broker", "topic"])?
                .optional("broker", |value| broker(value, brokers))?
                .unwrap_or(source),
            table.required("topic", Ok)?,
        ),
        None => (source, value),
    };
    Ok(Destination {
        broker: broker.name.clone(),
        topic: topics::read(topic, &broker.kind)?,
    })
}
