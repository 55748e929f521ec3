//! The properties of a dead letter on Pulsar, which are the Java client's and a few more.
//! Their names and values are a stored format.

use reprise_sdk::{Failure, Letter, Message};

use crate::headers::{self, ATTEMPTS, PLUGIN, Replacements, bytes, text};

/// The topic, the subscription, the message id and the publish time, of a message's first failure.
const FIRST_ORIGIN: [&str; 4] = [
    "REAL_TOPIC",
    "REAL_SUBSCRIPTION",
    "ORIGIN_MESSAGE_ID",
    "reprise-publish-time",
];
/// The same of this failure, where the message came with any of those: its id is made of these.
const OWN_ORIGIN: [&str; 4] = [
    "reprise-origin-topic",
    "reprise-origin-subscription",
    "reprise-origin-message-id",
    "reprise-origin-publish-time",
];
const DIAGNOSTICS: [&str; 3] = [
    "reprise-failure-kind",
    "reprise-failure-reason",
    "reprise-failure-backtrace",
];
/// These belong on the retry topic only.
const RETRYING: [&str; 2] = ["RECONSUMETIMES", "DELAY_TIME"];
/// A misspelling that older clients write.
const OLD_MESSAGE_ID: &str = "ORIGIN_MESSAGE_IDY_TIME";

pub fn write(message: &Message, failure: &Failure, digest: &str) -> Replacements {
    let (position, time) = (message.position(), message.timestamp_ms().to_string());
    let origin = [message.topic(), message.group(), &position, &time];
    let has_first = FIRST_ORIGIN.iter().any(|it| message.header(it).is_some());
    let mut added = Replacements::new();
    for (name, value) in FIRST_ORIGIN.into_iter().zip(origin) {
        let kept = message.header(name).unwrap_or(value.as_bytes());
        added.push((name, bytes(kept)));
    }
    for (name, value) in OWN_ORIGIN.into_iter().zip(origin) {
        added.push((name, bytes(value).filter(|_| has_first)));
    }
    added.extend(RETRYING.map(|name| (name, None)));
    added.extend(DIAGNOSTICS.into_iter().zip(headers::diagnostics(failure)));
    added.push((ATTEMPTS, bytes(message.attempt().to_string())));
    added.push((PLUGIN, bytes(digest)));
    added
}

/// `source` stands in where the letter names no topic.
pub fn read(stored: &Message, source: Option<&str>) -> Option<Letter> {
    let names = match stored.header(OWN_ORIGIN[0]) {
        Some(_) => OWN_ORIGIN,
        None => FIRST_ORIGIN,
    };
    let [topic, group, message_id, _] = names.map(|name| stored.header(name).map(text));
    let mut letter = Letter::copy_of(stored);
    let others = [ATTEMPTS, PLUGIN, OLD_MESSAGE_ID];
    let added = [&names[..], &DIAGNOSTICS, &RETRYING, &others].concat();
    letter.headers.retain(|(name, _)| !added.contains(&&**name));

    let origin = &mut letter.origin;
    origin.topic = topic.as_deref().map(without_partition).or(source)?.into();
    if let Some(id) = message_id.or(stored.header(OLD_MESSAGE_ID).map(text)) {
        let partition = id.split(':').nth(2).and_then(|it| it.parse().ok());
        origin.partition = partition.unwrap_or(origin.partition);
        origin.message_id = Some(id);
    }
    // Java keeps no first publish time, so the letter's own stands in for it.
    origin.timestamp_ms = headers::number(stored, names[3]).unwrap_or(origin.timestamp_ms);
    letter.group = group;
    letter.attempts = headers::number(stored, ATTEMPTS);
    letter.failure = headers::failure(DIAGNOSTICS.map(|name| stored.header(name)));
    Some(letter)
}

fn without_partition(topic: &str) -> &str {
    match topic.rsplit_once("-partition-") {
        Some((name, index)) if index.parse::<u32>().is_ok() => name,
        _ => topic,
    }
}
