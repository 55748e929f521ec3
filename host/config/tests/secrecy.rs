use super::*;
use crate::config::{Secrets, shown};

#[test]
fn no_error_repeats_a_secret() {
    let brokers = [
        format!("{KAFKA}\nproperties = {{ 'sasl.password' = 'hunter2', acks = 'hunter2' }}"),
        format!("{KAFKA}\nproperties = 'sasl.password=hunter2'"),
        format!("{KAFKA}\nproperties = {{ 'sasl.password' = hunter2 }}"),
        format!("{PULSAR}\ntokn = 'hunter2' # was hunter2"),
        format!("{PULSAR}\ntoken = 'hunter2"),
        format!("{PULSAR}\ntoken = 'a${{hunter2!}}'"),
        format!("{PULSAR}\nhunter2=="),
        "kind = 'pulsar'\naddress = 'pulsar://me:hunter2@a:1'".to_owned(),
    ];
    let pipelines = [
        "handler = { plugin = 'foward', pin = ['hunter2'] }",
        "handler = { key = '''\nhunter2''', plugin = 'foward' }",
        "handler = { plugin = 'http', sandbox = { http = ['https://a.example/?key=hunter2'] } }",
        "handler = { plugin = 'http', sandbox = { tls = { certificate = 'lib.rs', key = 'hunter2' } } }",
        "output = 'https://me:hunter2@a.example'",
    ];
    let files = brokers
        .iter()
        .map(|lines| file(lines, ""))
        .chain(pipelines.map(|lines| file(KAFKA, lines)));
    for message in files.map(|text| refusal(&text)) {
        assert!(!message.contains("hunter2"), "{message}");
    }
    let place = pipeline("handler = { plugin = 'a.wasm', pin = 'hunter2' }")
        .handler
        .place;
    assert!(
        place
            .error(Some("pin"), "too short")
            .to_string()
            .contains("pin = … }")
    );
}

#[test]
fn an_error_quotes_a_reference_and_not_its_value() {
    let secret = Saved::new("secret", "hunter2");
    let message = refusal(&file(
        KAFKA,
        &format!("order = '${{file:{}}}'", secret.0.display()),
    ));
    assert!(
        message.contains("${file:") && !message.contains("hunter2"),
        "{message}"
    );
}

#[test]
fn an_error_passes_no_escape_to_the_terminal() {
    assert!(!refusal(&file(KAFKA, "\"\\u001b[2J\u{9b}\" = 1")).contains(['\u{1b}', '\u{9b}']));
}

#[test]
fn what_was_interpolated_into_settings_and_env_is_scrubbed() {
    let lines = format!(
        "handler = {{ plugin = 'a.wasm', auth = ['Bearer {SET}'], sandbox.env.PIN = '${{REPRISE_UNSET:-4711}}' }}"
    );
    assert_eq!(
        pipeline(&lines)
            .handler
            .secrets
            .scrub("Bearer reprise, 4711"),
        "Bearer ***, ***"
    );
}

fn scrub(values: &[&str], text: &str) -> String {
    let mut all = Secrets::default();
    for value in values {
        let mut one = Secrets::default();
        one.insert(value);
        all.merge(&one);
    }
    all.scrub(text).into_owned()
}

#[test]
fn a_short_value_is_scrubbed_only_as_a_whole_word() {
    assert_eq!(scrub(&["3", "", " "], "503 for pin=3"), "503 for pin=***");
}

#[test]
fn overlapping_secrets_leave_no_part_behind() {
    assert_eq!(scrub(&["abcdef", "defghi", "bcde"], "<abcdefghi>"), "<***>");
}

#[test]
fn a_secret_is_scrubbed_when_escaped_encoded_or_taken_apart() {
    assert_eq!(
        scrub(&["a\"b c"], r#"a\"b c, a%22b%20c, a%22b+c"#),
        "***, ***, ***"
    );
    assert_eq!(
        scrub(&["first\nsecond"], "bad line: second"),
        "bad line: ***"
    );
    assert_eq!(
        scrub(&["https://me:hunter2@a/?k=abc"], "hunter2 /?k=abc"),
        "*** /?***"
    );
}

#[test]
fn addresses_are_shown_without_credentials_or_query() {
    for (given, expected) in [
        ("a:1,b:2", "a:1,b:2"),
        (
            "https://me:pw@a.example/pay?key=1#x",
            "https://a.example/pay",
        ),
        ("pulsar://me:p/w@x@a:1", "pulsar://a:1"),
        ("me:pw@a:1", "a:1"),
        ("https://me:p?w@a", "https://***"),
        ("https://a/?to=me@b&key=1", "https://***"),
    ] {
        assert_eq!(shown(given), expected);
    }
}

#[test]
fn a_secret_across_the_cut_leaves_no_part_behind() {
    let mut secrets = Secrets::default();
    secrets.insert("hunter2");
    assert_eq!(
        secrets.scrub_clipped("pin: hunter2 is wrong", 10),
        "pin: ***"
    );
}

#[test]
fn the_credentials_of_a_url_are_scrubbed_though_it_was_typed_in() {
    let lines =
        "handler = { plugin = 'a.wasm', url = 'https://me:p%40ss@a/?as=json&key=hunter222' }";
    let secrets = pipeline(lines).handler.secrets;
    assert_eq!(
        secrets.scrub("me, p@ss, json, hunter222"),
        "me, ***, json, ***"
    );
}
