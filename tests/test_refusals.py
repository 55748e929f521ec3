"""Mistakes that are found at start: a clear error, a failing exit, and nothing consumed."""

import socket

import pytest
from harness import Message, guest, probe, unique

CORE_MODULE = b"\0asm\x01\0\0\0"
EMPTY_COMPONENT = b"\0asm\x0d\0\x01\0"


def refusal(it, **options):
    it.produce(Message("a"))
    error = it.refusal(**options)
    assert "probe hook=" not in error
    if it.broker.kind == "kafka":
        assert it.broker.committed(it.topic, it.group) == {}
    else:
        assert it.broker.subscriptions(it.topic, it.group) == []
    return error


def test_a_mistyped_key_gets_its_file_its_line_and_the_nearest_key(pipeline, kafka):
    it = pipeline(kafka, concurency=4)
    _, file = it.write()
    line = file.read_text().splitlines().index("concurency = 4") + 1
    error = refusal(it)
    assert f"{file.name}:{line}:" in error and "`concurrency`" in error


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"retry": {"plugin": "fixed", "delay": "soon"}}, [".toml:", "fixed", "delay"]),
        ({"retry": {"plugin": "fixed", "retrys": 3}}, [".toml:", "retrys", "`retries`"]),
        ({"retry": {"plugin": "exponental"}}, ["exponental", "`exponential`"]),
        ({"retry": {"plugin": "ttl"}}, ["ttl", "retry"]),
        ({"handler": {"plugin": "http"}}, ["url"]),
        ({"handler": {"plugin": "forward"}}, ["output"]),
        ({"handler": {"plugin": "absent.wasm"}}, ["absent.wasm"]),
        ({"recover": []}, ["recover", "log"]),
        ({"output": "${NO_SUCH_VARIABLE}"}, ["NO_SUCH_VARIABLE"]),
    ],
    ids=lambda value: value[-1].strip("`") if isinstance(value, list) else "",
)
def test_a_bad_setting_is_named(pipeline, kafka, settings, words):
    error = refusal(pipeline(kafka, **settings))
    assert [word for word in words if word not in error] == []


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"setup": "refuse"}, "told to refuse"),
        ({"setup": "trap"}, "failed to start"),
        ({"needs_topics": ["audit"]}, "sandbox.topics"),
        ({"needs_http": ["http://127.0.0.1:1"]}, "sandbox.http"),
    ],
    ids=["refuses", "traps", "needs-topic", "needs-http"],
)
def test_a_plugin_that_cannot_start_says_why(pipeline, kafka, settings, words):
    error = refusal(pipeline(kafka, handler=probe(**settings)))
    assert "probe.wasm" in error and words in error


@pytest.mark.parametrize(
    "content",
    [b"", b"fn main() {}\n", CORE_MODULE, EMPTY_COMPONENT, EMPTY_COMPONENT + b"\x01\xff"],
    ids=["empty", "text", "module", "component", "cut-short"],
)
def test_a_file_that_is_not_a_plugin_is_refused(pipeline, kafka, tmp_path, content):
    (tmp_path / "billing.wasm").write_bytes(content)
    assert "billing.wasm" in refusal(pipeline(kafka, handler={"plugin": "billing.wasm"}))


def test_a_plugin_that_lacks_the_hook_is_refused(pipeline, kafka):
    error = refusal(pipeline(kafka, filters=[{"plugin": guest("orders"), "currency": "EUR"}]))
    assert "orders.wasm" in error and "no filter hook" in error


def test_an_unreachable_broker_is_named(pipeline, broker):
    it = pipeline(broker)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        it.brokers["main"]["address"] = f"{broker.address.rpartition(':')[0]}:{port}"
        assert f"127.0.0.1:{port}" in refusal(it)


@pytest.mark.parametrize("role", ["source", "output", "grant"])
def test_a_missing_topic_is_named_and_not_created(pipeline, broker, role):
    it, missing = pipeline(broker), unique("missing")
    it.settings |= {
        "source": {"topics": [it.topic, missing]},
        "output": {"output": missing},
        "grant": {"handler": probe(sandbox={"topics": [missing]})},
    }[role]
    assert missing in refusal(it)
    assert not broker.exists(missing)


@pytest.mark.parametrize("role", ["dead_letter_topic", "retry_topic"])
def test_a_compacted_dead_letter_or_retry_topic_is_refused(pipeline, kafka, role):
    it = pipeline(kafka, retry_mode="topic")
    topic = kafka.create(getattr(kafka, role)(it.topic, it.group), 1, {"cleanup.policy": "compact"})
    error = refusal(it)
    assert topic in error and "compacted" in error


def test_a_dead_letter_topic_that_cannot_be_created_is_refused(pipeline, kafka):
    it = pipeline(kafka)
    # Kafka takes `.` and `_` for the same in the names of new topics.
    kafka.create(f"{it.topic}_DLT")
    assert it.dead_letter_topic in refusal(it)


def test_an_output_to_the_source_is_refused(pipeline, broker):
    it = pipeline(broker)
    it.settings["output"] = it.topic
    assert it.topic in refusal(it)


def test_reading_a_dead_letter_topic_and_writing_back_to_it_is_refused(pipeline, broker):
    it = pipeline(broker)
    it.settings["recover"] = [{"plugin": "dead-letter", "topic": it.topic}]
    assert it.topic in refusal(it)


def test_reading_a_topic_together_with_its_own_dead_letters_is_refused(pipeline, broker):
    it = pipeline(broker)
    it.settings["topics"].append(broker.create(it.dead_letter_topic))
    assert it.dead_letter_topic in refusal(it)


def test_forwarding_in_a_circle_is_refused(pipeline, kafka, reprise):
    forward = {"plugin": "forward"}
    there = pipeline(kafka, handler=forward, output=True)
    back = pipeline(kafka, handler=forward, topic=there.output, output=there.topic)
    pipelines = {"there": there.settings, "back": back.settings}
    reprise.configure({"brokers": there.brokers, "pipelines": pipelines})
    error = reprise.refusal("run", "--until-idle")
    assert there.topic in error or there.output in error


def test_two_pipelines_with_one_group_and_topic_are_refused(pipeline, kafka, reprise):
    it = pipeline(kafka)
    pipelines = {"first": it.settings, "second": it.settings}
    reprise.configure({"brokers": it.brokers, "pipelines": pipelines})
    assert "first" in reprise.refusal("run", "--until-idle")


@pytest.mark.parametrize(
    ("name", "value"),
    [("enable.auto.commit", True), ("acks", 0), ("max.in.flight", 6), ("no.such.property", 1)],
)
def test_a_property_that_is_unknown_or_breaks_a_promise_is_refused(pipeline, kafka, name, value):
    it = pipeline(kafka)
    it.brokers["main"]["properties"][name] = value
    assert name in refusal(it)


def test_redeliver_is_refused_on_a_failover_subscription(pipeline, pulsar):
    assert "redeliver" in refusal(pipeline(pulsar, order="partition", retry_mode="redeliver"))


def test_a_missing_file_is_named(reprise):
    assert "pipelines.toml" in reprise.refusal("run")
