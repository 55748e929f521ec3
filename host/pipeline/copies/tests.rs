use std::time::Duration;

use super::*;
use crate::message::frame_of;

const WRITTEN: i64 = 1_800_000_000_000;
const RUNG: &str = "orders.billing.retry-30s";

/// Written by 0.1.0. Every later release must read them.
const RELEASED: [(&str, &str); 11] = [
    ("source", "web"),
    ("reprise-retry-group", "billing"),
    ("reprise-retry-destination", RUNG),
    ("reprise-retry-topic", "orders"),
    ("reprise-retry-partition", "3"),
    ("reprise-retry-offset", "9007199254740993"),
    ("reprise-retry-timestamp", "1700000000000"),
    ("reprise-retry-clock", "log-append"),
    ("reprise-retry-attempts", "2"),
    ("reprise-retry-due", "1800000032000"),
    ("reprise-retry-first-failure", "1799999990000"),
];

fn pack(headers: &[(&str, &str)]) -> Vec<u8> {
    let mut packed = Vec::new();
    headers
        .iter()
        .for_each(|(name, value)| Headers::push(&mut packed, name, Some(value.as_bytes())));
    packed
}

/// Reads a message of `topic`, which is a rung unless it is the source.
fn read(protocol: Protocol, topic: &str, headers: &[(&str, &str)]) -> Reading {
    let (sources, headers) = (["orders".to_owned()], pack(headers));
    let rung = Rung {
        topic: topic.into(),
        source: Some("orders".into()),
        least: Duration::ZERO,
        hold: Duration::from_secs(30),
    };
    let frame = Frame {
        topic: topic.as_bytes(),
        timestamp_ms: WRITTEN,
        headers: Headers::new(&headers),
        ..Frame::default()
    };
    Copies {
        protocol,
        group: "billing",
        sources: &sources,
    }
    .read(&frame, (topic != "orders").then_some(&rung))
}

fn released_with<'a>(header: (&'a str, &'a str)) -> Vec<(&'a str, &'a str)> {
    [&RELEASED[..], &[header]].concat()
}

fn restored(reading: Reading) -> (Vec<u8>, Option<Box<Standing>>) {
    match reading {
        Reading::Restored(frame, standing) => (frame, standing),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_released_copy_is_read_whole_and_written_the_same() {
    let (frame, standing) = restored(read(Protocol::Kafka, RUNG, &RELEASED));
    let (frame, standing) = (frame_of(&frame), standing.unwrap());
    assert_eq!(
        (frame.topic, frame.partition, frame.offset),
        (&b"orders"[..], 3, 9_007_199_254_740_993)
    );
    assert_eq!(frame.headers.as_bytes(), pack(&[("source", "web")]));
    assert_eq!(
        (standing.attempts, standing.due, &standing.stage),
        (2, Time(WRITTEN + 32_000), &Stage::Attempt)
    );

    let copies = Copies {
        protocol: Protocol::Kafka,
        group: "billing",
        sources: &[],
    };
    assert_eq!(
        copies.headers(&frame, &standing, RUNG, Time(WRITTEN)),
        pack(&RELEASED)
    );
}

#[test]
fn a_copy_with_long_to_go_moves_on_at_the_end_of_its_hold() {
    let standing = restored(read(
        Protocol::Kafka,
        RUNG,
        &released_with((DUE, "1800000100000")),
    ))
    .1
    .unwrap();
    assert_eq!(
        (standing.due, standing.stage),
        (
            Time(WRITTEN + 30_001),
            Stage::Relay {
                until: Time(WRITTEN + 100_000)
            }
        )
    );
}

#[test]
fn another_groups_copy_is_skipped() {
    assert_eq!(
        read(Protocol::Kafka, RUNG, &released_with((GROUP, "shipping"))),
        Reading::NotOurs
    );
}

#[test]
fn a_copy_put_back_on_the_source_topic_is_an_ordinary_message() {
    let (frame, standing) = restored(read(Protocol::Kafka, "orders", &RELEASED));
    assert_eq!((frame_of(&frame).timestamp_ms, standing), (WRITTEN, None));
    assert_eq!(
        frame_of(&frame).headers.as_bytes(),
        pack(&[("source", "web")])
    );
}

#[test]
fn a_java_consumers_copy_keeps_its_count_and_delay() {
    let headers = [
        (java::TOPIC, "orders"),
        (java::MESSAGE_ID, "12:34:5:6"),
        (java::ATTEMPTS, "2"),
        (java::DELAY, "3000"),
    ];
    let (frame, standing) = restored(read(Protocol::Pulsar, "orders-billing-RETRY", &headers));
    let (frame, standing) = (frame_of(&frame), standing.unwrap());
    assert_eq!(
        (frame.message_id, frame.partition, frame.headers.is_empty()),
        (Some("12:34:5:6"), 5, true)
    );
    assert_eq!((standing.attempts, standing.due), (2, Time(WRITTEN + 3001)));
}

#[test]
fn a_java_copy_that_names_an_earlier_subscription_is_still_ours() {
    let headers = [(java::GROUP, "shipping"), (java::ATTEMPTS, "1")];
    assert!(
        restored(read(Protocol::Pulsar, "orders-billing-RETRY", &headers))
            .1
            .is_some()
    );
}

#[test]
fn a_dead_letter_keeps_its_own_origin_through_a_retry() {
    let own = pack(&[(java::TOPIC, "first"), (java::GROUP, "shipping")]);
    let letter = Frame {
        topic: b"orders",
        headers: Headers::new(&own),
        ..Frame::default()
    };
    let copies = Copies {
        protocol: Protocol::Pulsar,
        group: "billing",
        sources: &[],
    };
    let written = copies.headers(&letter, &Standing::default(), RUNG, Time(WRITTEN));
    let written = Headers::new(&written).iter();
    let written: Vec<_> = written
        .map(|(name, value)| (name, str::from_utf8(value.unwrap()).unwrap()))
        .collect();
    let (frame, _) = restored(read(Protocol::Pulsar, RUNG, &written));
    assert_eq!(frame_of(&frame).headers.as_bytes(), own);
}

mod fuzzed {
    use super::*;

    /// An input has `name=value` on each line.
    #[test]
    fn no_retry_header_chooses_a_topic_or_reaches_a_plugin() {
        let lines = |headers: &[(&str, &str)]| -> String {
            let line = |(name, value): &(&str, &str)| format!("{name}={value}\n");
            headers.iter().map(line).collect()
        };
        let javas = java::ALL.map(|name| (name, "7"));
        let samples = [
            lines(&RELEASED),
            lines(&javas),
            lines(&[&RELEASED[..], &javas, &[(KEPT_ORIGIN, "true")]].concat()),
            lines(&released_with((DUE, "9223372036854775807"))),
            lines(&released_with((TIMESTAMP, "-9223372036854775808"))),
            lines(&released_with((ATTEMPTS, "4294967295"))),
        ];
        crate::fuzz::check(&samples, |bytes| {
            let text = String::from_utf8_lossy(bytes);
            let headers: Vec<_> = text.lines().filter_map(|it| it.split_once('=')).collect();
            for protocol in [Protocol::Kafka, Protocol::Pulsar] {
                for topic in [RUNG, "orders"] {
                    if let Reading::Restored(frame, _) = read(protocol, topic, &headers) {
                        let frame = frame_of(&frame);
                        assert_eq!(frame.topic, b"orders");
                        assert!(frame.headers.iter().all(|it| !it.0.starts_with(PREFIX)));
                        assert_a_copy_keeps_its_standing(protocol, &frame);
                    }
                }
            }
        });
    }

    /// Whatever headers the message has of its own.
    fn assert_a_copy_keeps_its_standing(protocol: Protocol, frame: &Frame<'_>) {
        let standing = Standing {
            attempts: 1,
            due: Time(WRITTEN + 1000),
            on_copy: true,
            ..Standing::default()
        };
        let copies = Copies {
            protocol,
            group: "billing",
            sources: &[],
        };
        let written = copies.headers(frame, &standing, RUNG, Time(WRITTEN));
        let written: Vec<_> = Headers::new(&written)
            .iter()
            .map(|(name, value)| (name, str::from_utf8(value.unwrap()).unwrap()))
            .collect();
        let (again, read) = restored(read(protocol, RUNG, &written));
        assert_eq!(read.as_deref(), Some(&standing));
        assert_eq!(frame_of(&again).offset, frame.offset);
    }
}
