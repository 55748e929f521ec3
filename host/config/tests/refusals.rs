use super::*;

#[test]
fn a_mistyped_key_shows_its_place_and_the_nearest_key() {
    let expected = format!(
        "{}:5:3: unknown key `concurency`; did you mean `concurrency`?\n  |\n5 |   concurency = … \n  |   ^^^^^^^^^^",
        beside("pipelines.toml").display()
    );
    assert_eq!(
        refusal(&file(KAFKA, "  concurency = 8 # more")).trim_end(),
        expected
    );
}

#[test]
fn a_place_points_at_a_setting_or_else_at_its_table() {
    let place = pipeline("handler = { plugin = 'a.wasm', currency = 'EUR' }")
        .handler
        .place;
    assert!(
        place
            .error(Some("currency"), "no")
            .to_string()
            .contains(":5:32: no")
    );
    assert!(
        place
            .error(Some("absent"), "no")
            .to_string()
            .contains(":5:11: no")
    );
}

#[test]
fn mistakes_in_a_pipeline_are_named() {
    for (lines, expected) in [
        ("order = 'kye'", "did you mean `key`?"),
        ("order = 'kye'", "order = 'kye'"),
        ("start = 'now'", "expected one of `earliest`, `latest`"),
        ("broker = 'mian'", "did you mean `main`?"),
        ("handler = { plugin = 'foward' }", "did you mean `forward`?"),
        ("handler = { plugn = 'forward' }", "did you mean `plugin`?"),
        ("handler = 'a.wasm'", "expected a table"),
        (
            "handler = { plugin = 'http', optional = true }",
            "only a recover step",
        ),
        ("handler = { plugin = 'http', n = nan }", "finite"),
        (
            "handler = { plugin = 'http', n = 99999999999999999999 }",
            "64 bits",
        ),
        ("recover = []", "`recover` is empty"),
        (
            "recover = [{ plugin = 'log', optional = true }]",
            "every recover step is optional",
        ),
        ("retry_topic = 'later'", "needs retry_mode"),
        ("topics = []", "`topics` is empty"),
        ("topics = 'orders'", "expected a list"),
        ("topics = ['a', 'a']", "listed twice"),
        ("output = 'a/b/c'", "a Kafka topic's name"),
        ("group = ' '", "`group` is empty"),
        ("concurrency = 0", "from 1 to 10000"),
        ("concurrency = 10001", "from 1 to 10000"),
        ("buffer = 64", "from \"1 MiB\" to \"64 GiB\""),
        ("commit_interval = 100", "with a unit"),
        ("drain_timeout = '1M'", "to \"1h\""),
        ("rate = 100", "such as \"100/s\""),
        ("rate = '0/s'", "such as \"100/s\""),
        ("rate = '100/M'", "such as \"100/s\""),
        ("breaker = 5", "{ after = 100 }"),
        ("group = '${REPRISE_UNSET}'", "REPRISE_UNSET is not set"),
        ("group = '${A'", "no closing"),
        ("group = '${A:-${B}}'", "cannot hold another"),
        ("group = '${file:absent}'", "cannot read"),
    ] {
        assert_refused(&file(KAFKA, lines), expected);
    }
}

#[test]
fn mistakes_in_a_sandbox_are_named() {
    for (keys, expected) in [
        ("timeuot = '1s'", "did you mean `timeout`?"),
        ("memory = '5GiB'", "to \"4 GiB\""),
        ("http = ['https://a.example/pay']", "whole origin"),
        ("http = ['https://*.example']", "whole origin"),
        ("http = ['a.example:80']", "whole origin"),
        ("tls = { key = 'lib.rs' }", "give both"),
        ("tls = { ca = 'absent.pem' }", "No such file"),
        ("files = ['lib.rs']", "directories"),
    ] {
        let lines = format!("handler = {{ plugin = 'a.wasm', sandbox = {{ {keys} }} }}");
        assert_refused(&file(KAFKA, &lines), expected);
    }
}

#[test]
fn mistakes_in_a_broker_are_named() {
    for (lines, expected) in [
        ("kind = 'kafak'", "did you mean `kafka`?"),
        ("kind = 'kafka'", "`address` is missing"),
        (
            "kind = 'kafka'\naddress = 'pulsar://a:1'",
            "this is a Pulsar address",
        ),
        ("kind = 'kafka'\naddress = 'http://a:1'", "`host:port`"),
        ("kind = 'kafka'\naddress = 'my broker'", "`host:port`"),
        ("kind = 'kafka'\naddress = 'a:99999'", "`host:port`"),
        (
            "kind = 'pulsar'\naddress = 'localhost:6650'",
            "`pulsar://host:port`",
        ),
        (
            "kind = 'embedded'\naddress = 'a:1'",
            "unknown key `address`",
        ),
        (&format!("{PULSAR}\nca = 'lib.rs'"), "pulsar+ssl://"),
        (
            &format!(
                "{PULSAR}\ntoken = 't'\noauth2 = {{ issuer = 'https://a', client_id = 'b', client_secret = 'c' }}"
            ),
            "not both",
        ),
    ] {
        assert_refused(&file(lines, ""), expected);
    }
}

#[test]
fn a_property_that_would_break_a_promise_is_refused_under_any_name() {
    for (name, value) in [
        ("enable.auto.commit", "true"),
        ("auto.commit.enable", "'TRUE'"),
        ("acks", "0"),
        ("topic.request.required.acks", "1"),
        ("auto.offset.reset", "'latest'"),
        ("delivery.timeout.ms", "30000"),
        ("group.id", "'billing'"),
        ("metadata.broker.list", "'a:1'"),
    ] {
        for key in [name.to_owned(), format!("'{name}'")] {
            let broker = format!("{KAFKA}\nproperties = {{ {key} = {value} }}");
            assert_refused(&file(&broker, ""), &format!("the property `{name}` can"));
        }
    }
}

#[test]
fn pulsar_has_rules_of_its_own() {
    let failover = "order = 'partition'\nretry_mode = 'redeliver'";
    assert!(parse(&file(KAFKA, failover)).is_ok());
    assert_refused(&file(PULSAR, failover), "Failover");
    assert_refused(
        &file(PULSAR, "topics = ['a', 'persistent://public/default/a']"),
        "listed twice",
    );
    assert_refused(&file(PULSAR, "topics = ['default/a']"), "a Pulsar topic is");
    assert_refused(
        &file(PULSAR, "topics = ['non-persistent://a/b/c']"),
        "can lose messages",
    );
}

#[test]
fn two_pipelines_may_share_a_group_or_a_topic_but_not_both() {
    let with = |broker, group, topic| {
        file(KAFKA, "broker = 'main'")
            + &format!(
                "[brokers.twin]\n{KAFKA}\n[pipelines.second]\nbroker = '{broker}'\ngroup = '{group}'
                 topics = ['{topic}']\nhandler = {{ plugin = 'forward' }}"
            )
    };
    assert!(parse(&with("main", "billing", "refunds")).is_ok());
    assert!(parse(&with("main", "audit", "orders")).is_ok());
    assert_refused(
        &with("main", "billing", "orders"),
        "pipelines `billing` and `second`",
    );
    assert_refused(
        &with("twin", "billing", "orders"),
        "pipelines `billing` and `second`",
    );
}

#[test]
fn mistakes_in_the_whole_file_are_named() {
    assert_refused("", "there is no broker");
    assert_refused("[broker.main]", "did you mean `brokers`?");
    assert_refused("[brokers]\nkind = 'kafka'", "such as [brokers.main]");
    assert_refused("watch =\u{a0}true", "no-break");
    assert_refused("```toml\nwatch = true\n```", "remove the ```");
    assert_refused("\nwatch = yes", ":2:9: this is not valid TOML");
    assert_refused(
        &format!("{}[brokers.other]\n{PULSAR}", file(KAFKA, "")),
        "`broker` is missing",
    );
    assert_refused(&format!("a = {}", "[".repeat(100_000)), "nested more than");
}

#[test]
fn a_file_that_is_too_large_or_not_utf8_is_refused() {
    for (bytes, expected) in [
        (vec![b'\n'; (1 << 20) + 1], "limit of 1 MiB"),
        (b"\xff\xfea\0".to_vec(), "not UTF-8"),
    ] {
        let saved = Saved::new("refused.toml", bytes);
        assert!(
            Config::load(&saved.0)
                .err()
                .unwrap()
                .to_string()
                .contains(expected)
        );
    }
}

#[test]
fn an_admin_side_that_would_be_open_to_the_network_is_refused() {
    let with = |keys: &str| format!("{}[admin]\n{keys}", file(KAFKA, ""));
    for listen in ["0.0.0.0:9464", "[::]:9464", "192.0.2.1:80"] {
        assert_refused(&with(&format!("listen = '{listen}'")), "add a `token`");
    }
    assert_refused(&with("token = 'hunter2'"), "at least 16");
    assert_refused(&with("listen = '9464'"), "an IP address and a port");
    assert_refused(&with("lisen = ''"), "did you mean `listen`?");
}
