"""Beside Spring Kafka and Pulsar's Java client: shared formats, and docs/migrating.md's steps."""

import itertools
import re
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager

import pytest
from harness import Message, attempts, fixed, keys, scripted, unique, wait_for
from harness.letters import Letters
from java import Java

CODECS = {
    "kafka": ["none", "gzip", "snappy", "lz4", "zstd"],
    "pulsar": ["none", "lz4", "zlib", "zstd", "snappy"],
}


@pytest.fixture
def java(tmp_path_factory):
    """Starts a command of Clients.java on a pipeline's broker, topic and group."""
    with ExitStack() as started:

        def start(it, command, **settings):
            settings = {
                "address": it.broker.address,
                "topic": it.topic,
                "group": it.group,
            } | settings
            directory = tmp_path_factory.mktemp("java")
            client = Java(directory, f"{it.broker.kind}-{command}", **settings)
            started.callback(client.kill)
            return client

        yield start


@contextmanager
def traffic(it):
    """Produces batches until the block ends. Gives the list of the keys that were sent."""
    sent, done = [], threading.Event()

    def produce():
        numbers = itertools.count()
        options = {"batching_enabled": True} if it.broker.kind == "pulsar" else {}
        while not done.wait(0.1):
            batch = [Message(f"k{next(numbers)}") for _ in range(10)]
            it.produce(*batch, **options)
            sent.extend(keys(batch))

    producer = threading.Thread(target=produce)
    producer.start()
    try:
        yield sent
    finally:
        done.set()
        producer.join()


def handled(*hosts):
    return [call.key for host in hosts for call in host.calls()]


def test_batches_from_java_are_read_in_each_codec(pipeline, broker, java):
    it = pipeline(broker, output=True, order="partition", handler={"plugin": "forward"})
    java(it, "codecs").finish()
    if broker.kind == "pulsar":
        assert broker.lag(it.topic, "keep") == len(CODECS["pulsar"])
    it.run()
    assert [(copy.key, copy.value, copy.headers) for copy in it.outputs()] == [
        (f"{codec}-{n}".encode(), f"{codec}-{n} ".encode() * 100, [("codec", codec.encode())])
        for codec in CODECS[broker.kind]
        for n in range(20)
    ]


def test_spring_reads_a_dead_letter_as_it_reads_its_own(pipeline, kafka, java):
    it = pipeline(kafka, partitions=2, retry=fixed(10, retries=2))
    letters = kafka.create(f"{it.topic}-dlt", partitions=2)
    it.settings["recover"] = [{"plugin": "dead-letter", "topic": letters}]
    poison = scripted("poison", "fail declined no funds", partition=1, timestamp=1_700_000_000_000)
    kafka.configure(it.topic, {"retention.ms": "-1"})
    it.produce(Message("good", partition=1), poison)
    host = it.run()
    spring = java(it, "consume", group=unique("spring"))
    ours, its_own = java(it, "letters", topic=letters, group=unique("g")).wait_for_reports(2)

    assert ours["origin"] == [it.topic, 1, 1, poison.timestamp, "CreateTime"]
    assert (ours["group"], ours["failure"]) == (it.group, ["declined", "no funds"])
    for field in ("key", "value", "partition", "origin"):
        assert ours[field] == its_own[field]
    # FixedBackOff(0, 2) is `retries = 2`.
    assert Counter(spring.keys()) == Counter(handled(host))
    assert attempts(host.calls("poison")) == [1, 2, 3]


@pytest.mark.parametrize("partitions", [1, 2])
def test_pulsars_client_reads_a_dead_letter_as_it_reads_its_own(pipeline, pulsar, java, partitions):
    it = pipeline(pulsar, partitions=partitions, retry_mode="topic", retry=fixed(10, retries=2))
    batch = (
        Message("good", partition=partitions - 1),
        scripted("poison", "fail", partition=partitions - 1),
    )
    it.produce(*batch, batching_enabled=True, batching_max_publish_delay_ms=60_000)
    host = it.run()
    other = unique("java")
    its_topic = pulsar.create(pulsar.dead_letter_topic(it.topic, other))
    consumer = java(it, "consume", group=other)
    reader = java(it, "letters", topic=f"{it.dead_letter_topic},{its_topic}", group=unique("g"))
    letters = {letter.pop("group"): letter for letter in reader.wait_for_reports(2)}

    assert letters[it.group] == letters[other]
    assert letters[other]["origin"][1].endswith(":1")
    # maxRedeliverCount(2) is `retries = 2`.
    assert Counter(consumer.keys()) == Counter(handled(host)) == {"good": 1, "poison": 3}


def test_messages_on_javas_retry_topic_go_on_with_their_counts(pipeline, pulsar, java):
    it = pipeline(pulsar, order="none", retry_mode="topic", retry=fixed(10, retries=3))
    it.produce(scripted("poison", "fail"))
    [original] = pulsar.read(it.topic)
    _, second = java(it, "consume", delay=3000, deliveries=2).finish().reports()
    calls = it.run().calls()
    assert attempts(calls) == [3, 4]
    assert calls[0].time >= second["time"] + 3000
    [letter] = it.dead_letters()
    at = original.position
    assert letter.header("ORIGIN_MESSAGE_ID").decode() == f"{at.ledger_id()}:{at.entry_id()}:-1"
    assert letter.header("reprise-attempts") == b"4"


def test_java_goes_on_with_the_count_of_a_copy_on_the_retry_topic(pipeline, pulsar, java):
    it = pipeline(pulsar, order="none", retry_mode="topic", retry=fixed(4000, retries=2))
    it.produce(scripted("poison", "fail"))
    host = it.start()
    host.wait_for_calls(1)
    host.stop()
    consumer = java(it, "consume")
    it.wait_for_dead_letters(1)
    assert len(host.calls()) + len(consumer.stop().keys()) == 3


def test_a_running_group_is_taken_over_and_handed_back(pipeline, kafka, java):
    it = pipeline(kafka, partitions=3, retry=fixed(3000, retries=1))
    with traffic(it) as sent:
        before = java(it, "consume")
        before.wait_for_reports(30)
        before.stop()
        assert "the group resumes at" in it.reprise.command("check", "--online", *it.write()).stdout
        by_key = it.start()
        # Later messages finish before this one. Java, starting from the commit, would repeat them.
        it.produce(scripted("waiting", "first 1 fail"))
        by_key.wait_for_calls(1, "waiting")
        by_key.wait_for_calls(len(by_key.calls()) + 30)
        by_key.stop()

        ends = kafka.ends(it.topic)
        it.settings["order"] = "partition"
        in_line = it.start()

        def has_passed_those_ends():
            return all(at >= ends[n] for n, at in kafka.committed(it.topic, it.group).items())

        in_line.wait_for(has_passed_those_ends, "the group to pass the earlier host's messages")
        in_line.stop()
        after = java(it, "consume")
        after.wait_for_reports(30)
    it.wait_for_lag(0)
    deliveries = before.keys() + handled(by_key, in_line) + after.stop().keys()
    assert sorted(deliveries) == sorted([*sent, "waiting", "waiting"])


def test_a_group_changes_hands_without_a_gap(pipeline, kafka, java):
    it = pipeline(kafka, partitions=4, order="partition")
    with traffic(it) as sent:
        before = java(it, "consume")
        before.wait_for_reports(30)
        host = it.start()
        host.wait_for_calls(30)
        before.stop()
        host.wait_for_calls(len(host.calls()) + 30)
        after = java(it, "consume")
        after.wait_for_reports(30)
        host.stop()
    it.wait_for_lag(0)
    assert sorted(before.keys() + handled(host) + after.stop().keys()) == sorted(sent)


def test_the_assignor_that_the_error_names_joins_springs_group(pipeline, kafka, java):
    it = pipeline(kafka, partitions=2)
    it.produce(Message("first"))
    spring = java(it, "consume", assignor="org.apache.kafka.clients.consumer.RangeAssignor")
    it.wait_for_lag(0)
    [assignor] = set(re.findall(r'"partition.assignment.strategy" = "([\w-]+)"', it.refusal()))
    it.brokers["main"]["properties"]["partition.assignment.strategy"] = assignor
    host = it.start()

    def each_has_a_partition():
        return [len(held) for held in kafka.members(it.group).values()] == [1, 1]

    host.wait_for(each_has_a_partition, "a partition for each member")
    it.produce(Message("a", partition=0), Message("b", partition=1))
    it.wait_for_lag(0)
    assert len(handled(host)) == 1
    assert sorted(spring.keys() + handled(host)) == ["a", "b", "first"]


def test_a_running_subscription_is_taken_over_and_handed_back(pipeline, pulsar, java):
    it = pipeline(pulsar, partitions=2)
    with traffic(it) as sent:
        # It stops part of the way through a batch.
        before = java(it, "consume", deliveries=35).finish()
        host = it.start()
        host.wait_for_calls(30)
        host.stop()
        after = java(it, "consume")
        after.wait_for_reports(30)
        assert re.search('set `order`.*"none" for Shared', it.refusal())
    it.wait_for_lag(0)
    assert sorted(before.keys() + handled(host) + after.stop().keys()) == sorted(sent)


def test_check_reports_what_is_left_on_springs_retry_topics(pipeline, kafka, java):
    it = pipeline(kafka)
    it.produce(Message("good"), Message("poison-1"), Message("poison-2"))
    spring = java(it, "consume-retryable")
    spring.wait_for_reports(5)
    wait_for(lambda: kafka.ends(f"{it.topic}-retry-600000") == {0: 2}, "two waiting messages")
    spring.stop()
    for suffix in ("-retry", "-retry-0", "-retry-1000-1", "-retrying", "-retry-later"):
        kafka.produce(kafka.create(it.topic + suffix), [Message()])

    printed = it.reprise.command("check", "--online", *it.write()).stdout
    left = re.findall(
        rf"{it.topic}(\S+): group {it.group}\1 has left (nothing|a backlog of \d+)", printed
    )
    assert dict(left) == {
        "-retry-100": "nothing",
        "-retry-600000": "a backlog of 2",
        "-retry": "a backlog of 1",
        "-retry-0": "a backlog of 1",
        "-retry-1000-1": "a backlog of 1",
    }


@pytest.mark.parametrize("form", ["chunked", "encrypted"])
def test_what_cannot_be_read_stops_the_pipeline_and_stays(pipeline, pulsar, java, form):
    it = pipeline(pulsar)
    java(it, form).finish()
    error = it.refusal()
    assert form in error and "probe hook=" not in error
    assert it.lag() == pulsar.lag(it.topic, "keep") > 0
    assert it.dead_letters() == []


@pytest.mark.parametrize("command", ["consume", "consume-retryable"])
def test_springs_letters_are_listed_and_replayed(pipeline, kafka, java, command):
    it = pipeline(kafka)
    it.dead_letter_topic = kafka.create(f"{it.topic}-dlt")
    it.settings["recover"] = [{"plugin": "dead-letter", "topic": it.dead_letter_topic}]
    it.produce(Message("good"), Message("poison", headers={"shop": "berlin"}))
    spring = java(it, command, multiplier=2)
    it.wait_for_dead_letters(1)
    spring.kill()

    letters = Letters(it)
    [letter] = letters.show("--kind", "java.lang.IllegalStateException", "--text", "declined")
    assert letter["headers"] == [{"name": "shop", "value": "berlin"}]
    [call] = letters.replay().calls()
    assert call.id == f"{it.group}:{it.topic}:0:1:{kafka.read(it.topic)[1].timestamp}"


def test_the_letters_of_pulsars_client_are_listed_and_replayed(pipeline, pulsar, java):
    it = pipeline(pulsar, partitions=2)
    pulsar.create(it.dead_letter_topic)
    it.produce(Message("poison", headers={"shop": "berlin"}, partition=1))
    consumer = java(it, "consume")
    it.wait_for_dead_letters(1)
    consumer.kill()

    letters = Letters(it)
    [letter] = letters.show("--kind", "unknown")
    assert letter["headers"] == [{"name": "shop", "value": "berlin"}]
    [call], at = letters.replay().calls(), pulsar.read(it.topic)[0].position
    assert f"/{it.topic}:1:{at.ledger_id()}:{at.entry_id()}:1:" in call.id
