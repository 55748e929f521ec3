use reprise_sdk::testing::{Published, Sample};

use super::*;

const PULSAR_TOPIC: &str = "persistent://public/default/orders";

fn start(broker: Broker, topic: Option<&str>, sources: &[&str]) -> (DeadLetter, Vec<String>) {
    let context = Context {
        broker,
        group: "test".into(),
        topics: sources.iter().map(|&source| source.into()).collect(),
        handler_digest: "sha256:ab".into(),
        has_output: false,
    };
    let mut step = DeadLetter {
        topic: topic.map(Into::into),
        context: Context::default(),
    };
    let topics = step.setup(&context).unwrap().topics;
    (step, topics)
}

fn letter(broker: Broker, sample: Sample, failure: &Failure) -> Published {
    let mut letters = sample
        .recover(&mut start(broker, None, &[]).0, failure)
        .unwrap();
    assert_eq!(letters.len(), 1);
    letters.remove(0)
}

fn headers(letter: &Published) -> Vec<(&str, &[u8])> {
    let headers = letter.headers.iter();
    headers
        .map(|(name, value)| (name.as_str(), value.as_deref().unwrap_or(b"null")))
        .collect()
}

fn declined() -> Failure {
    Failure::permanent("declined", "no funds")
}

#[test]
fn it_needs_a_topic_for_each_source_or_the_one_it_is_given() {
    assert_eq!(
        start(Broker::Kafka, None, &["a", "b"]).1,
        ["a.DLT", "b.DLT"]
    );
    assert_eq!(start(Broker::Kafka, Some("dead"), &["a", "b"]).1, ["dead"]);
    assert_eq!(
        start(Broker::Pulsar, None, &[PULSAR_TOPIC]).1,
        [format!("{PULSAR_TOPIC}-test-DLQ")]
    );
}

#[test]
fn a_kafka_letter_is_a_copy_with_the_headers_of_spring() {
    let sample = Sample::new([0xff])
        .key("k")
        .header("a", "1")
        .null_header("a");
    let sample = sample
        .partition(3)
        .offset(1 << 32)
        .timestamp_ms(258)
        .attempt(4);
    let letter = letter(
        Broker::Kafka,
        sample,
        &declined().with_backtrace("0: charge"),
    );
    let expected: [(&str, &[u8]); _] = [
        ("a", b"1"),
        ("a", b"null"),
        ("kafka_dlt-original-topic", b"orders"),
        ("kafka_dlt-original-partition", &[0, 0, 0, 3]),
        ("kafka_dlt-original-offset", &[0, 0, 0, 1, 0, 0, 0, 0]),
        ("kafka_dlt-original-timestamp", &[0, 0, 0, 0, 0, 0, 1, 2]),
        ("kafka_dlt-original-timestamp-type", b"CreateTime"),
        ("kafka_dlt-original-consumer-group", b"test"),
        ("kafka_dlt-exception-fqcn", b"declined"),
        ("kafka_dlt-exception-message", b"no funds"),
        ("kafka_dlt-exception-stacktrace", b"0: charge"),
        ("reprise-attempts", b"4"),
        ("reprise-plugin", b"sha256:ab"),
    ];
    assert_eq!(headers(&letter), expected);
    assert_eq!(
        (letter.topic.unwrap(), letter.partition),
        ("orders.DLT".into(), Some(3))
    );
    assert_eq!(
        (letter.key, letter.value),
        (Some(b"k".into()), Some(vec![0xff]))
    );
}

#[test]
fn a_second_letter_keeps_nothing_of_the_first_failure() {
    let fresh = Sample::null().timestamp_ms(1);
    let again = [
        "kafka_dlt-original-offset",
        "kafka_dlt-exception-stacktrace",
        "kafka_dlt-exception-cause-fqcn",
        "reprise-attempts",
    ]
    .iter()
    .fold(fresh.clone(), |sample, name| sample.header(name, "old"));
    assert_eq!(
        letter(Broker::Kafka, again, &declined()),
        letter(Broker::Kafka, fresh, &declined())
    );
}

#[test]
fn long_diagnostics_are_cut_between_characters() {
    let long = "€".repeat(10_000);
    let failure = Failure::permanent("big", &long).with_backtrace(&long);
    let letter = letter(Broker::Kafka, Sample::null(), &failure);
    assert_eq!(
        letter.header("kafka_dlt-exception-message").unwrap(),
        &long.as_bytes()[..2046]
    );
    assert_eq!(
        letter.header("kafka_dlt-exception-stacktrace").unwrap(),
        &long.as_bytes()[..8190]
    );
}

#[test]
fn a_pulsar_letter_has_the_properties_of_the_java_client() {
    let sample = Sample::null()
        .topic(PULSAR_TOPIC)
        .message_id("8:9:-1")
        .timestamp_ms(258);
    let letter = letter(Broker::Pulsar, sample.header("a", "1"), &declined());
    let expected = [
        ("a", "1"),
        ("REAL_TOPIC", PULSAR_TOPIC),
        ("REAL_SUBSCRIPTION", "test"),
        ("ORIGIN_MESSAGE_ID", "8:9:-1"),
        ("reprise-publish-time", "258"),
        ("reprise-failure-kind", "declined"),
        ("reprise-failure-reason", "no funds"),
        ("reprise-attempts", "1"),
        ("reprise-plugin", "sha256:ab"),
    ];
    assert_eq!(
        headers(&letter),
        expected.map(|(name, value)| (name, value.as_bytes()))
    );
    assert_eq!(letter.topic.unwrap(), format!("{PULSAR_TOPIC}-test-DLQ"));
}

#[test]
fn a_later_hop_on_pulsar_keeps_the_origin_and_drops_the_retry_properties() {
    let sample = Sample::null()
        .message_id("8:9:-1")
        .header("ORIGIN_MESSAGE_ID", "1:2:0");
    let letter = letter(
        Broker::Pulsar,
        sample.header("RECONSUMETIMES", "3"),
        &declined(),
    );
    assert_eq!(letter.header("ORIGIN_MESSAGE_ID").unwrap(), b"1:2:0");
    assert_eq!(letter.header("RECONSUMETIMES"), None);
}

fn read(broker: Broker, sources: &[&str], stored: &Sample) -> Option<Letter> {
    start(broker, None, sources).0.read(&stored.message())
}

#[test]
fn a_letter_reads_back_as_its_message_and_failure() {
    let on_pulsar = |it: Sample| it.topic(PULSAR_TOPIC).message_id("8:9:3:1");
    let plain = Sample::new("v").key("k").null_header("a").partition(3);
    let with_an_origin = [
        "REAL_TOPIC",
        "REAL_SUBSCRIPTION",
        "ORIGIN_MESSAGE_ID",
        "reprise-publish-time",
    ]
    .iter()
    .fold(plain.clone(), |sample, name| sample.header(name, "1"));
    let failure = Failure::retryable("declined", "no funds").with_backtrace("0: charge");
    for (broker, sample) in [
        (Broker::Kafka, plain.clone().offset(1 << 32)),
        (Broker::Pulsar, on_pulsar(plain)),
        (Broker::Pulsar, on_pulsar(with_an_origin)),
    ] {
        let (sample, bare) = (sample.timestamp_ms(258), Sample::new("v").key("k"));
        let written = letter(broker, sample.clone(), &failure).headers;
        let stored = written.iter().fold(bare, |it, (name, value)| match value {
            Some(value) => it.header(name, value),
            None => it.null_header(name),
        });
        let stored = match broker {
            Broker::Kafka => stored,
            Broker::Pulsar => stored.message_id("20:0:-1"),
        };
        let expected = Letter {
            group: Some("test".into()),
            attempts: Some(1),
            failure: Some(failure.clone()),
            ..Letter::copy_of(&sample.message())
        };
        assert_eq!(read(broker, &[], &stored), Some(expected));
    }
}

#[test]
fn of_springs_appended_origins_the_one_on_a_source_counts() {
    let hops = [("orders", 7i64, "test"), ("orders-retry", 0, "test-retry")];
    let stored = hops
        .iter()
        .fold(Sample::null(), |it, (topic, offset, group)| {
            it.header("kafka_original-topic", topic)
                .header("kafka_original-offset", offset.to_be_bytes())
                .header("kafka_dlt-original-consumer-group", group)
        });
    let letter = read(Broker::Kafka, &["orders"], &stored).unwrap();
    assert_eq!(
        (letter.origin.offset, letter.group),
        (7, Some("test".into()))
    );
    assert_eq!(letter.headers, []);
}

#[test]
fn a_message_that_names_no_source_is_a_letter_only_where_that_is_plain() {
    let source = |topic, sources| {
        let letter = read(Broker::Kafka, sources, &Sample::null().topic(topic));
        letter.map(|it| it.origin.topic)
    };
    assert_eq!(source("b.DLT", &["a", "b"]).unwrap(), "b");
    assert_eq!(source("dead", &["a"]).unwrap(), "a");
    assert_eq!(source("dead", &["a", "b"]), None);
}

#[test]
fn javas_topic_loses_its_partition_and_a_default_name_gives_the_group() {
    let stored = Sample::null()
        .topic("a-test-DLQ")
        .header("REAL_TOPIC", "b-partition-2")
        .header("REAL_SUBSCRIPTION", "earlier");
    let letter = read(Broker::Pulsar, &["a", "b"], &stored).unwrap();
    assert_eq!(
        (&*letter.origin.topic, letter.group),
        ("b", Some("test".into()))
    );
}
