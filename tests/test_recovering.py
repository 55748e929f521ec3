"""Dead letters, other recover steps, and what happens when those fail."""

import struct
from contextlib import contextmanager

import pytest
from harness import attempts, fixed, gaps, keys, now_ms, probe, scripted, stays
from pulsar import ProducerAccessMode

DEAD_LETTER = {"plugin": "dead-letter"}


def test_a_dead_letter_has_springs_headers(pipeline, kafka):
    it = pipeline(kafka, partitions=3, retry=fixed(10, 3))
    sent = now_ms() - 86_400_000
    poison = scripted("a", "fail busy the till is shut", value=b"\xff", partition=2, timestamp=sent)
    it.produce(scripted("b", partition=2), poison)
    began = now_ms()
    it.run()
    [letter] = kafka.read(f"{it.topic}.DLT")
    assert (letter.key, letter.value, letter.partition) == (b"a", b"\xff", 2)
    assert letter.timestamp >= began
    headers = dict(letter.headers)
    assert headers.pop("reprise-plugin")
    assert headers == {
        "probe-handler": poison.header("probe-handler"),
        "kafka_dlt-original-topic": it.topic.encode(),
        "kafka_dlt-original-partition": struct.pack(">i", 2),
        "kafka_dlt-original-offset": struct.pack(">q", 1),
        "kafka_dlt-original-timestamp": struct.pack(">q", sent),
        "kafka_dlt-original-timestamp-type": b"CreateTime",
        "kafka_dlt-original-consumer-group": it.group.encode(),
        "kafka_dlt-exception-fqcn": b"busy",
        "kafka_dlt-exception-message": b"the till is shut",
        "reprise-attempts": b"4",
    }


def test_a_dead_letter_topic_that_is_created_keeps_letters_for_ever(pipeline, kafka):
    it = pipeline(kafka, partitions=3)
    it.run()
    assert kafka.partitions(it.dead_letter_topic) == [0, 1, 2]
    assert kafka.config(it.dead_letter_topic)["retention.ms"] == "-1"


def test_a_dead_letter_topic_may_have_fewer_partitions(pipeline, kafka):
    letters = kafka.create()
    it = pipeline(kafka, partitions=3, recover=[DEAD_LETTER | {"topic": letters}])
    it.produce(scripted("a", "permanent", partition=2))
    it.run()
    assert keys(kafka.read(letters)) == ["a"]


def test_a_dead_letter_that_is_too_large_sheds_its_diagnostics(pipeline, kafka):
    it = pipeline(kafka)
    kafka.create(it.dead_letter_topic, config={"max.message.bytes": "4000"})
    it.produce(scripted("a", "long-reason 9000", value=b"v" * 2500))
    it.run()
    [letter] = it.dead_letters()
    assert (letter.value, letter.header(kafka.KIND_HEADER)) == (b"v" * 2500, b"probe")
    assert letter.header("kafka_dlt-exception-stacktrace") is None


def test_a_users_own_recover_plugin_publishes_in_place_of_a_dead_letter(pipeline, broker):
    refunds = broker.create()
    step = probe(recover=f"publish {refunds}", sandbox={"topics": [refunds]})
    it = pipeline(broker, retry=fixed(10, 1), recover=[step])
    it.produce(scripted("a", "fail declined"))
    [call] = it.run().calls(hook="recover")
    assert (call.attempt, call.kind) == (2, "declined")
    assert (keys(broker.read(refunds)), it.dead_letters(), it.lag()) == (["a"], [], 0)


def test_a_failed_step_is_tried_again_without_the_steps_before_it(pipeline, broker, gate):
    it = pipeline(broker, recover=[DEAD_LETTER, gate.probe(recover=gate.step)])
    it.produce(scripted("a", "permanent"))
    host = it.start()
    host.wait_for_log("stuck")
    assert min(gaps(host.wait_for_calls(3, hook="recover"))) >= 50
    assert it.lag() == 1
    gate.open()
    it.wait_for_lag(0)
    assert (attempts(host.calls()), keys(it.dead_letters())) == ([1], ["a"])


def test_an_optional_step_is_skipped_after_three_tries(pipeline, kafka):
    it = pipeline(kafka, recover=[probe(recover="fail", optional=True), DEAD_LETTER])
    it.produce(scripted("a", "permanent"))
    assert len(it.run().calls(hook="recover")) == 3
    assert keys(it.dead_letters()) == ["a"]


def test_a_stuck_message_resumes_at_recover_after_a_restart(pipeline, kafka, gate):
    it = pipeline(kafka, retry=fixed(10, 1), recover=[gate.probe(recover=gate.step), DEAD_LETTER])
    it.produce(scripted("a", "fail declined"))
    host = it.start()
    host.wait_for_log("stuck")
    host.stop()
    gate.open()
    assert it.run().calls() == []
    [letter] = it.dead_letters()
    assert letter.header("reprise-attempts") == b"2"
    assert letter.header(kafka.KIND_HEADER) == b"declined"


@contextmanager
def missing(kafka, topic):
    kafka.delete(topic)
    yield
    kafka.create(topic)


@contextmanager
def refusing_writes(kafka, topic):
    """The messages of these tests have no key, which a compacted topic refuses."""
    kafka.configure(topic, {"cleanup.policy": "compact"})
    yield
    kafka.configure(topic, {"cleanup.policy": "delete"})


@contextmanager
def too_small(kafka, topic):
    kafka.configure(topic, {"max.message.bytes": "1000"})
    yield
    kafka.configure(topic, {"max.message.bytes": "1000000"})


@contextmanager
def taken(pulsar, topic):
    producer = pulsar.client.create_producer(topic, access_mode=ProducerAccessMode.Exclusive)
    yield
    producer.close()


@pytest.mark.parametrize(
    ("broker", "broken"),
    [("kafka", missing), ("kafka", refusing_writes), ("kafka", too_small), ("pulsar", taken)],
    indirect=["broker"],
)
def test_a_broken_dead_letter_topic_leaves_messages_stuck_until_mended(pipeline, broker, broken):
    it = pipeline(broker)
    host = it.start()
    with broken(broker, it.dead_letter_topic):
        it.produce(*(scripted(None, "permanent", value=str(n) * 2000) for n in range(10)))
        host.wait_for_log("stuck")
        files, cpu = host.open_files(), host.cpu_seconds()
        stays(lambda: it.lag() == 10, "no acknowledgement", seconds=4)
        assert host.open_files() < files + 20
        assert host.cpu_seconds() < cpu + 1
    it.wait_for_lag(0)
    assert sorted(letter.value[:1] for letter in it.dead_letters()) == [
        b"%d" % n for n in range(10)
    ]
    assert attempts(host.calls()) == [1] * 10


@pytest.mark.parametrize(
    ("broker", "broken"),
    [("kafka", missing), ("pulsar", taken)],
    indirect=["broker"],
)
def test_a_rejected_output_is_published_again_without_the_handler(pipeline, broker, broken):
    it = pipeline(broker, output=True)
    host = it.start()
    with broken(broker, it.output):
        it.produce(scripted(None))
        host.wait_for_calls(1)
        stays(lambda: it.lag() == 1, "no acknowledgement", seconds=3)
    it.wait_for_lag(0)
    assert (len(it.outputs()), attempts(host.calls()), it.dead_letters()) == (1, [1], [])
