"""`retry_mode = "topic"`: the ladder of retry topics, `retry_topic` and the delay queue."""

from functools import partial

import pytest
from harness import Message, attempts, fixed, gaps, keys, probe, scripted, stays, unique, wait_for
from pulsar import ProducerAccessMode

RUNGS = ["", "-5s", "-30s", "-3m", "-20m", "-2h"]
DAY_MS = 86_400_000


@pytest.fixture
def pipeline(pipeline):
    return partial(pipeline, retry_mode="topic", output=True)


def rung(it, suffix=""):
    return it.broker.retry_topic(it.topic, it.group, suffix)


def copies(it):
    return [copy for suffix in RUNGS for copy in it.broker.read(rung(it, suffix))]


def test_the_retry_topics_are_created_with_the_sources_partitions(pipeline, kafka):
    it = pipeline(kafka, partitions=3)
    it.run()
    assert [kafka.partitions(rung(it, suffix)) for suffix in RUNGS] == [[0, 1, 2]] * len(RUNGS)


@pytest.mark.parametrize(("source", "days"), [(DAY_MS, 7), (14 * DAY_MS, 14), (-1, 30)])
def test_retry_topics_keep_copies_about_as_long_as_their_source(pipeline, kafka, source, days):
    it = pipeline(kafka, topic=kafka.create(config={"retention.ms": str(source)}))
    it.run()
    assert kafka.config(rung(it))["retention.ms"] == str(days * DAY_MS)


def test_a_waiting_message_is_copied_once_and_acknowledged(pipeline, broker):
    it = pipeline(broker, retry=fixed(DAY_MS, 1))
    it.produce(scripted("a", "fail", value="order"))
    it.start()
    it.wait_for_lag(0)
    [copy] = broker.read(rung(it, "-2h"))
    assert (copy.key, copy.value) == (b"a", b"order")
    assert any(name.startswith("reprise-retry-") for name, _ in copy.headers)
    stays(lambda: len(copies(it)) == 1, "one copy")


def test_each_hop_waits_its_own_delay(pipeline, broker):
    it = pipeline(broker, retry=probe(retry="first 1 delay 300; first 2 delay 7000"))
    it.produce(scripted("a", "fail"))
    calls = it.run().calls()
    first, second = gaps(calls)
    assert attempts(calls) == [1, 2, 3] and first >= 300 and second >= 7000
    assert broker.read(rung(it, "-5s"))
    for copy in copies(it):
        assert len(dict(copy.headers)) == len(copy.headers)


def test_a_short_retry_does_not_wait_behind_long_ones(pipeline, broker):
    it = pipeline(broker, buffer="1MiB", breaker=False, retry=fixed(100, 1))
    it.settings["handler"] = probe(quiet=True)
    long = [scripted(f"k{n}", f"retry-after {DAY_MS}", value=b"x" * 1000) for n in range(5000)]
    it.produce(*long, scripted("short", "first 1 fail"))
    it.start()
    assert keys(it.wait_for_outputs(1)) == ["short"]


def test_a_delay_queue_outlives_a_restart(pipeline, broker):
    delay = {"plugin": "delay", "by_header": "delay"}
    it = pipeline(broker, filters=[delay], handler={"plugin": "forward"})
    seconds = {"days": 3 * 86_400, "long": 8, "short": 3, "instant": 0.05}
    first = it.start()
    it.produce(*(Message(key, headers={"delay": str(wait)}) for key, wait in seconds.items()))
    it.wait_for_lag(0)
    first.stop()
    second = it.start()
    it.wait_for_outputs(3)
    second.stop()
    sent = {message.key: message for message in broker.read(it.topic)}
    assert sorted(keys(it.outputs())) == ["instant", "long", "short"]
    for output in it.outputs():
        assert output.timestamp >= sent[output.key].timestamp + seconds[output.key.decode()] * 1000
        assert output.headers == sent[output.key].headers
    assert broker.lag(rung(it, "-2h"), it.group) == 1


def test_a_wait_longer_than_the_retention_is_renewed_in_time(pipeline, kafka):
    it = pipeline(kafka, retry=fixed(DAY_MS, 1))
    it.settings["retry_topic"] = kafka.create(config={"retention.ms": "4000"})
    it.produce(scripted("a", "fail"))
    host = it.start()
    wait_for(lambda: kafka.ends(it.settings["retry_topic"])[0] >= 2, "a fresh copy")
    assert attempts(host.calls()) == [1]


def test_changing_the_mode_strands_nothing(pipeline, broker):
    it = pipeline(broker, handler=probe(version="old"), retry=fixed(3000, "unlimited"))
    it.produce(scripted("a", "version old fail"))
    first = it.start()
    it.wait_for_lag(0)
    first.stop()
    it.settings |= {"retry_mode": "memory", "handler": probe()}
    [call] = it.run().calls()
    assert call.attempt == len(first.calls()) + 1
    assert call.time >= first.calls()[-1].time + 3000


def test_start_latest_does_not_apply_to_retry_topics(pipeline, broker):
    it = pipeline(broker, start="latest", retry=fixed(10, 1), retry_mode="memory")
    it.run()
    it.settings["retry_mode"] = "topic"
    host = it.start()
    it.produce(scripted("a", "first 1 fail"))
    assert attempts(host.wait_for_calls(2)) == [1, 2]


def test_retry_topic_takes_the_place_of_the_defaults(pipeline, broker):
    it = pipeline(broker, retry_topic=unique("retries"), retry=fixed(400, 2))
    it.produce(scripted("a", "fail"))
    calls = it.run().calls()
    assert attempts(calls) == [1, 2, 3] and min(gaps(calls)) >= 400
    assert keys(broker.read(it.settings["retry_topic"])) == ["a", "a"]
    assert keys(it.dead_letters()) == ["a"]
    assert not broker.exists(rung(it))


def test_the_source_may_be_the_retry_topic_and_other_groups_skip_the_copies(pipeline, broker):
    it = pipeline(broker, retry=fixed(400, 2), handler=probe(handler="first 2 fail"))
    it.settings["retry_topic"] = it.topic
    other = pipeline(broker, topic=it.topic, retry_mode="memory")
    it.produce(Message("a"))
    calls = it.run().calls()
    assert attempts(calls) == [1, 2, 3] and min(gaps(calls)) >= 400
    assert keys(broker.read(it.topic)) == ["a"] * 3
    assert (attempts(other.run().calls()), other.lag()) == ([1], 0)
    assert "other readers" in it.reprise.command("check", *it.write()).stdout.lower()


def test_a_copy_that_cannot_be_stored_is_not_acknowledged(pipeline, pulsar):
    it = pipeline(pulsar, retry_topic=pulsar.create(), retry=fixed(10, 1))
    host = it.start()
    exclusive = {"access_mode": ProducerAccessMode.Exclusive}
    rival = pulsar.client.create_producer(it.settings["retry_topic"], **exclusive)
    it.produce(scripted(None, "first 1 fail"))
    host.wait_for_calls(1)
    stays(lambda: it.lag() == 1, "no acknowledgement", seconds=2)
    rival.close()
    it.wait_for_outputs(1)
    assert attempts(host.calls()) == [1, 2]
