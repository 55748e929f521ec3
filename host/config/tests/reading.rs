use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::config::interpolate::expand;
use crate::config::{BrokerKind, Code, Order, PulsarAuth, RetryMode, Start};

#[test]
fn defaults_are_the_documented_values() {
    let spelled_out = pipeline(
        "broker = 'main'\nstart = 'earliest'\norder = 'key'\nconcurrency = 64\nbuffer = '64MiB'
         breaker = { after = 100 }\nretry_mode = 'memory'\ncommit_interval = '1s'\ndrain_timeout = '25s'
         filters = []\nretry = { plugin = 'exponential' }\nrecover = [{ plugin = 'dead-letter' }]\n\
         handler = { plugin = 'billing.wasm', sandbox = { timeout = '20s', memory = '256MiB' } }",
    );
    assert!(pipeline("") == spelled_out);
    assert_eq!((spelled_out.rate, spelled_out.output), (None, None));
    assert!(parse(&file(KAFKA, "")).unwrap().watch);
}

#[test]
fn every_pipeline_key_is_read() {
    let lines = "broker = 'main'\nstart = 'latest'\norder = 'none'\nconcurrency = 3\nrate = '30/m'
        buffer = '2MiB'\nbreaker = false\noutput = { broker = 'other', topic = 'a/b/c' }
        retry_mode = 'topic'\nretry_topic = 'later'\ncommit_interval = '100ms'\ndrain_timeout = '2m'
        filters = [{ plugin = 'ttl' }]\nrecover = [{ plugin = 'log' }, { plugin = 'http', optional = true }]";
    let config = parse(&format!(
        "watch = false\n{}[brokers.other]\n{PULSAR}",
        file(KAFKA, lines)
    ))
    .unwrap();
    let read = &config.pipelines[0];
    assert!(!config.watch);
    assert_eq!(
        (read.start, read.order, read.retry_mode),
        (Start::Latest, Order::None, RetryMode::Topic)
    );
    assert_eq!(
        (read.concurrency, read.rate, read.buffer, read.breaker),
        (3, Some(0.5), 2 << 20, None)
    );
    assert_eq!(
        (read.commit_interval, read.drain_timeout),
        (Duration::from_millis(100), Duration::from_mins(2))
    );
    assert_eq!(read.retry_topic.as_deref(), Some("later"));
    assert_eq!(read.filters[0].code, Code::BuiltIn("ttl".into()));
    assert_eq!(
        read.recover
            .iter()
            .map(|step| step.optional)
            .collect::<Vec<_>>(),
        [false, true]
    );
    let output = read.output.as_ref().unwrap();
    assert_eq!(output.topic, "a/b/c");
    assert!(matches!(
        config.broker(&output.broker).kind,
        BrokerKind::Pulsar(_)
    ));
}

#[test]
fn a_plugin_gets_every_key_that_is_not_the_hosts() {
    let lines = format!(
        "handler = {{ plugin = 'a.wasm', sandbox = {{}}, n = 0x10, x = [1.5, true], day = 2024-02-01, t.u = '{SET}' }}"
    );
    let expected =
        json!({ "n": 16, "x": [1.5, true], "day": "2024-02-01", "t": { "u": "reprise" } });
    assert_eq!(json!(pipeline(&lines).handler.settings), expected);
}

#[test]
fn a_sandbox_is_read_with_paths_relative_to_the_file() {
    let handler = pipeline(
        "handler = { plugin = 'a.wasm', sandbox = { http = ['HTTPS://Pay.example.com:443/'], topics = ['audit'], \
         env = { N = 1 }, files = ['config'], tls = { ca = 'lib.rs', certificate = 'main.rs', key = 'Cargo.toml' } } }",
    )
    .handler;
    let sandbox = handler.sandbox;
    assert_eq!(handler.code, Code::File(beside("a.wasm")));
    assert_eq!(
        sandbox.http[0].ascii_serialization(),
        "https://pay.example.com"
    );
    assert_eq!((&*sandbox.topics[0], &*sandbox.env["N"]), ("audit", "1"));
    assert_eq!(
        (&sandbox.files[0].host, &*sandbox.files[0].guest),
        (&beside("config"), "config")
    );
    assert_eq!(sandbox.tls.ca, Some(beside("lib.rs")));
    assert_eq!(
        sandbox.tls.identity,
        Some((beside("main.rs"), beside("Cargo.toml")))
    );
}

fn broker(lines: &str) -> BrokerKind {
    parse(&file(lines, "")).unwrap().brokers.remove(0).kind
}

#[test]
fn kafka_properties_become_text_and_harmless_reserved_ones_are_left_out() {
    let BrokerKind::Kafka(kafka) = broker(
        "kind = 'kafka'\naddress = 'a:1, [::1]:2'
         properties = { 'linger.ms' = 5, check.crcs = true, acks = -1, enable.auto.commit = 'False' }",
    ) else {
        panic!("not Kafka")
    };
    assert_eq!(kafka.address, "a:1,[::1]:2");
    assert_eq!(
        json!(kafka.properties),
        json!({ "check.crcs": "true", "linger.ms": "5" })
    );
}

#[test]
fn a_token_can_come_from_a_file_without_its_newline() {
    let token = Saved::new("token", "abc${X}\r\n");
    let BrokerKind::Pulsar(pulsar) = broker(&format!(
        "{PULSAR}\ntoken = '${{file:{}}}'",
        token.0.display()
    )) else {
        panic!("not Pulsar")
    };
    assert!(pulsar.auth == Some(PulsarAuth::Token("abc${X}".into())));
}

#[test]
fn files_for_seeds_and_interpolation_are_relative_to_the_file() {
    let seed = [("orders".to_owned(), beside("lib.rs"))].into();
    assert!(
        broker("kind = 'embedded'\nseed = { orders = 'lib.rs' }") == BrokerKind::Embedded { seed }
    );
    let handler = pipeline("handler = { plugin = 'a.wasm', text = '${file:Cargo.toml}' }").handler;
    assert!(
        handler.settings["text"]
            .as_str()
            .unwrap()
            .starts_with("[package]")
    );
}

#[test]
fn numbers_and_booleans_can_be_interpolated() {
    let read = pipeline(
        "concurrency = '${REPRISE_UNSET:-7}'\nbreaker = '${REPRISE_UNSET:-false}'\ngroup = '${CARGO_PKG_NAME:-x}'",
    );
    assert_eq!(
        (read.concurrency, read.breaker, &*read.group),
        (7, None, "reprise")
    );
}

#[test]
fn letter_case_and_spaces_change_nothing() {
    let typed = "order = 'Partition '\nbuffer = '2 mib'\ndrain_timeout = '30 S'\nrate = '5 / Second'\ntopics = [' a']";
    let clean =
        "order = 'partition'\nbuffer = '2MiB'\ndrain_timeout = '30s'\nrate = '5/s'\ntopics = ['a']";
    assert!(pipeline(typed) == pipeline(clean));
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let text = file(KAFKA, "handler = { plugin = 'forward' }");
    let saved = Saved::new(
        "windows.toml",
        format!("\u{feff}\n{text}").replace('\n', "\r\n"),
    );
    assert!(Config::load(&saved.0).unwrap().pipelines == parse(&text).unwrap().pipelines);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn each_reference_is_replaced_once(parts in prop::collection::vec(("([${}é]{0,4} )?", "[${}A]{0,6}"), 0..6)) {
        let (mut text, mut expected) = (String::new(), String::new());
        for (index, (literal, value)) in parts.iter().enumerate() {
            text += &format!("{}${{{index}}}", literal.replace("${", "$${"));
            expected += &format!("{literal}{value}");
        }
        let expanded = expand(&text, |index| Ok(parts[index.parse::<usize>()?].1.clone()));
        prop_assert_eq!(expanded.unwrap(), expected);
    }
}
