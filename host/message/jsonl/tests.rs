use std::io::{BufReader, repeat};

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Line, read, write};
use crate::message::{Frame, Headers, Time};

fn line(text: &str) -> Line {
    read(text.as_bytes()).next().unwrap().unwrap()
}

fn written(frame: &Frame) -> String {
    let mut out = Vec::new();
    write(frame, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn json_is_stored_compactly_with_its_numbers_as_typed() {
    let read = line(
        r#"{ "key" : 1.10 , "value": {"id": 12345678901234567890123, "a b": [1E999, "\\", " \" "]} }"#,
    );
    assert_eq!(read.key.unwrap(), b"1.10");
    assert_eq!(
        read.value.unwrap(),
        br#"{"id":12345678901234567890123,"a b":[1E999,"\\"," \" "]}"#
    );
}

#[test]
fn null_and_empty_stay_apart() {
    let read = line(r#"{"key": null, "value": ""}"#);
    assert_eq!((read.key, read.value), (None, Some(vec![])));
}

#[test]
fn both_forms_of_headers_keep_order_and_duplicates() {
    let object = line(r#"{"headers": {"ttl": 60, "a": null, "ttl": "hi"}}"#);
    let list = line(
        r#"{"headers": [{"name":"ttl","value":"60"}, {"name":"a"}, {"name":"ttl","value_base64":"aG\nk"}]}"#,
    );
    let headers: Vec<_> = object.record().headers.iter().collect();
    assert_eq!(
        headers,
        [("ttl", Some(&b"60"[..])), ("a", None), ("ttl", Some(b"hi"))]
    );
    assert_eq!(object, list);
}

#[test]
fn minus_one_means_no_partition_and_no_timestamp() {
    assert_eq!(line(r#"{"partition": -1, "timestamp": -1}"#), line("{}"));
}

#[test]
fn a_timestamp_that_a_broker_gave_is_kept_however_odd() {
    let text = written(&Frame {
        timestamp_ms: 1_700_000_000,
        ..Frame::default()
    });
    assert_eq!(line(&text).timestamp, Some(Time(1_700_000_000)));
}

#[test]
fn marks_and_blank_lines_are_skipped_but_counted() {
    let lines = read("\u{feff}{}\r\n \r\n\u{feff}{}".as_bytes());
    assert_eq!(
        lines.map(|line| line.unwrap().number).collect::<Vec<_>>(),
        [1, 3]
    );
}

#[test]
fn a_broken_line_ends_the_input_with_its_number_and_cause() {
    for (text, expected) in [
        (
            r#"{"vaule": 1}"#,
            "unknown field `vaule`; did you mean `value`?",
        ),
        (r#"{"value": }"#, "column 11"),
        (r#"{"value": 1} {}"#, "trailing characters"),
        ("{}\r{}", "carriage return"),
        ("```json", "remove the ```"),
        ("{“value”: 1}", "curly quotes"),
        (r#"[{"value": 1}]"#, "one object"),
        (r#"{"key": 1, "key": 2}"#, "given twice"),
        (r#"{"key": "a", "key_base64": "YQ=="}"#, "not both"),
        (r#"{"value_base64": "!"}"#, "base64"),
        (r#"{"value_base64": 1234}"#, "base64"),
        (r#"{"value": "\ud800"}"#, "surrogate"),
        (r#"{"partition": -2}"#, "from 0"),
        (r#"{"timestamp": 1700000000}"#, "looks like seconds"),
        (r#"{"timestamp": 1.5}"#, "milliseconds"),
        (r#"{"headers": ["a"]}"#, "in `headers`: expected an object"),
        (r#"{"headers": [{"value": "a"}]}"#, "`name`"),
        ("{\0}\0", "UTF-8"),
    ] {
        let lines: Vec<_> = read(format!("{{}}\n\n{text}\n{{}}").as_bytes()).collect();
        let [Ok(_), Err(error)] = &lines[..] else {
            panic!("{text}: {lines:?}")
        };
        let message = error.to_string();
        assert!(
            message.starts_with("line 3: ") && message.contains(expected),
            "{message}"
        );
    }
}

#[test]
fn an_endless_line_is_refused() {
    let error = read(BufReader::new(repeat(b' ')))
        .next()
        .unwrap()
        .unwrap_err();
    assert_eq!(error.to_string(), "line 1: longer than the limit of 64 MiB");
}

#[test]
fn a_written_line_names_its_origin_and_escapes_controls() {
    let value = Some("é\u{1b}\u{7f}\u{9b}\u{202e}".as_bytes());
    let frame = Frame {
        topic: b"t",
        partition: 1,
        offset: 2,
        timestamp_ms: 3,
        key: Some(b"\xff"),
        value,
        ..Frame::default()
    };
    let expected = r#"{"topic":"t","partition":1,"offset":2,"timestamp":3,"key_base64":"/w==","value":"é\u001b\u007f\u009b\u202e","headers":[]}"#;
    assert_eq!(written(&frame), format!("{expected}\n"));
    let on_pulsar = written(&Frame {
        message_id: Some("4:5:-1"),
        ..frame
    });
    assert_eq!(
        on_pulsar.trim_end(),
        expected.replace(r#""offset":2"#, r#""message_id":"4:5:-1""#)
    );
}

fn bytes() -> impl Strategy<Value = Option<Vec<u8>>> {
    option::of(prop_oneof![
        vec(any::<u8>(), 0..8),
        "(?s).{0,8}".prop_map(String::into_bytes)
    ])
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn what_is_written_reads_back(
        key in bytes(), value in bytes(), pairs in vec(("(?s).{0,3}", bytes()), 0..4),
        partition in 0..i32::MAX, timestamp_ms in 0..i64::MAX,
    ) {
        let mut headers = Vec::new();
        pairs.iter().for_each(|(name, value)| Headers::push(&mut headers, name, value.as_deref()));
        let text = written(&Frame {
            partition, timestamp_ms, key: key.as_deref(), value: value.as_deref(), headers: Headers::new(&headers),
            ..Frame::default()
        });
        prop_assert!(!text.trim_end().contains(char::is_control));
        let (partition, timestamp) = (Some(partition), Some(Time(timestamp_ms)));
        prop_assert_eq!(line(&text), Line { number: 1, key, value, headers, partition, timestamp });
    }
}

mod fuzzed {
    use serde_json::Value;

    use super::*;

    #[test]
    fn any_json_line_is_refused_or_read_as_serde_reads_it() {
        let samples = [
            r#"{"key": [1, {"a": "b\" "}], "headers": {"a": 1, "b": null}, "value": "é\u00e9"}"#,
            r#"{"headers": [{"name": "a", "value_base64": "/w=="}], "key_base64": "YQ"}"#,
            "\u{feff}{\"partition\": 1, \"timestamp\": -1, \"value\": 1.10}\r\n\n{}",
        ];
        crate::fuzz::check(&samples, |bytes| {
            let texts: Vec<_> = bytes.split(|&byte| byte == b'\n').collect();
            for found in read(bytes).flatten() {
                let text = str::from_utf8(texts[found.number - 1]).unwrap();
                assert_agrees_with_serde(&found, text.trim_start_matches('\u{feff}'));
                let record = found.record();
                let again = line(&written(&Frame {
                    key: record.key,
                    value: record.value,
                    headers: record.headers,
                    ..Frame::default()
                }));
                assert_eq!(
                    (again.key, again.value, again.headers),
                    (found.key, found.value, found.headers)
                );
            }
        });
    }

    fn assert_agrees_with_serde(found: &Line, text: &str) {
        // serde refuses a huge number and deep nesting, which are kept here as they were typed.
        let Ok(json) = serde_json::from_str::<Value>(text) else {
            return;
        };
        for (name, bytes) in [("key", &found.key), ("value", &found.value)] {
            match (&json[name], bytes.as_deref()) {
                (Value::Null, _) if json[format!("{name}_base64")].is_string() => {}
                (Value::Null, bytes) => assert_eq!(bytes, None),
                (Value::String(text), bytes) => assert_eq!(bytes, Some(text.as_bytes())),
                (other, bytes) => assert_eq!(
                    other,
                    &serde_json::from_slice::<Value>(bytes.unwrap()).unwrap()
                ),
            }
        }
    }
}
