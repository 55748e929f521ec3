//! The headers of a dead letter on Kafka, which are Spring's. Their names and bytes are a stored format.

use reprise_sdk::{Clock, Failure, Letter, Message};

use crate::headers::{self, ATTEMPTS, PLUGIN, Replacements, bytes, text};

const GROUP: &str = "kafka_dlt-original-consumer-group";
const CLOCKS: [(Clock, &str); 3] = [
    (Clock::Create, "CreateTime"),
    (Clock::LogAppend, "LogAppendTime"),
    (Clock::Unknown, "NoTimestampType"),
];
/// How the names begin: the second is `@RetryableTopic`'s.
const PREFIXES: [&str; 2] = ["kafka_dlt-", "kafka_"];
/// How the names of all that Spring adds to a message begin.
const SPRINGS: [&str; 5] = [
    "kafka_dlt-",
    "kafka_original-",
    "kafka_exception-",
    "kafka_key-exception-",
    "retry_topic-",
];

pub fn write(message: &Message, failure: &Failure, digest: &str) -> Replacements {
    let clock = CLOCKS[message.clock() as usize].1;
    let [kind, reason, backtrace] = headers::diagnostics(failure);
    vec![
        ("kafka_dlt-original-topic", bytes(message.topic())),
        (
            "kafka_dlt-original-partition",
            bytes(message.partition().to_be_bytes()),
        ),
        (
            "kafka_dlt-original-offset",
            bytes(message.offset().to_be_bytes()),
        ),
        (
            "kafka_dlt-original-timestamp",
            bytes(message.timestamp_ms().to_be_bytes()),
        ),
        ("kafka_dlt-original-timestamp-type", bytes(clock)),
        (GROUP, bytes(message.group())),
        ("kafka_dlt-exception-fqcn", kind),
        // Spring's, which would describe an earlier failure.
        ("kafka_dlt-exception-cause-fqcn", None),
        ("kafka_dlt-exception-message", reason),
        ("kafka_dlt-exception-stacktrace", backtrace),
        (ATTEMPTS, bytes(message.attempt().to_string())),
        (PLUGIN, bytes(digest)),
    ]
}

/// `source` stands in where the letter names no topic.
pub fn read(stored: &Message, sources: &[String], source: Option<&str>) -> Option<Letter> {
    let mut letter = Letter::copy_of(stored);
    let is_added = |name: &str| {
        [ATTEMPTS, PLUGIN].contains(&name) || SPRINGS.iter().any(|it| name.starts_with(it))
    };
    letter.headers.retain(|(name, _)| !is_added(name));
    let prefix_of = |(name, _): (&str, _)| {
        let prefix = name.strip_suffix("original-topic")?;
        PREFIXES.into_iter().find(|it| *it == prefix)
    };
    let Some(prefix) = stored.headers().filter_map(prefix_of).last() else {
        letter.origin.topic = source?.into();
        return Some(letter);
    };

    // Spring may append a set at each retry topic. The latest that names a source is the origin.
    let all = |name: &str| newest_first(stored, &format!("{prefix}{name}"));
    let is_source = |topic: &&[u8]| sources.iter().any(|it| it.as_bytes() == *topic);
    let hop = all("original-topic").iter().position(is_source);
    let hop = hop.unwrap_or_default();
    let original = |name: &str| all(&format!("original-{name}")).get(hop).copied();
    let long = |name| Some(i64::from_be_bytes(original(name)?.try_into().ok()?));

    let origin = &mut letter.origin;
    origin.topic = text(original("topic")?);
    // Spring can be told to leave these out, and the letter's own then stand in.
    let partition = original("partition").and_then(|it| it.try_into().ok());
    origin.partition = partition.map_or(origin.partition, i32::from_be_bytes);
    origin.offset = long("offset").unwrap_or(origin.offset);
    origin.timestamp_ms = long("timestamp").unwrap_or(origin.timestamp_ms);
    let is_named = |(_, name): &&(Clock, &str)| original("timestamp-type") == Some(name.as_bytes());
    origin.clock = CLOCKS
        .iter()
        .find(is_named)
        .map_or(Clock::Unknown, |it| it.0);
    letter.group = newest_first(stored, GROUP).get(hop).copied().map(text);
    letter.attempts = headers::number(stored, ATTEMPTS);

    // Spring's own exception only says that a listener failed.
    let exception = |name: &str| stored.header(&format!("{prefix}exception-{name}"));
    let kind = exception("cause-fqcn").or(exception("fqcn"));
    letter.failure = headers::failure([kind, exception("message"), exception("stacktrace")]);
    Some(letter)
}

fn newest_first<'a>(message: &Message<'a>, wanted: &str) -> Vec<&'a [u8]> {
    let named = message.headers().filter(|&(name, _)| name == wanted);
    let mut values: Vec<_> = named.filter_map(|(_, value)| value).collect();
    values.reverse();
    values
}
