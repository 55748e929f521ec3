"""Waiting and rebalancing in a Kafka consumer group."""

from contextlib import closing

import pytest
from harness import Message, attempts, calls_of, fixed, gaps, keys, probe, scripted, wait_for
from harness.admin import Operated


def wait_for_members(it, count):
    """Until that many hold a partition of the source topic each."""

    def holders():
        members = it.broker.members(it.group).items()
        found = {id for id, held in members if any(topic == it.topic for topic, _ in held)}
        return len(found) == count and found

    return wait_for(holders, f"{count} members with partitions")


@pytest.mark.parametrize(
    ("mode", "script"),
    [
        ("memory", "first 1 fail"),
        ("redeliver", "first 1 fail"),
        ("topic", "first 1 fail"),
        ("memory", "sleep 9000"),
    ],
    ids=["memory", "redeliver", "topic", "handler"],
)
def test_outlasting_the_poll_interval_causes_no_rebalance(pipeline, kafka, mode, script):
    it = pipeline(kafka, retry_mode=mode, output=True, retry=fixed(9000, 1), buffer="1MiB")
    it.brokers["main"]["properties"] |= {"max.poll.interval.ms": 6000, "session.timeout.ms": 6000}
    # Those behind it fill the buffer.
    it.produce(scripted("a", script), *[Message("a", b"x" * 100_000)] * 30)
    host = it.start()
    members = wait_for_members(it, 1)
    it.wait_for_outputs(31)
    assert wait_for_members(it, 1) == members
    assert len(host.calls()) == 31 + ("fail" in script)
    assert "revoked" not in host.log and "lost an assignment" not in host.log


@pytest.mark.parametrize("mode", ["memory", "redeliver"])
def test_a_waiting_partition_moves_away_and_back_with_its_counts(pipeline, kafka, gate, mode):
    settings = {"handler": gate.probe(), "retry": fixed(1000, "unlimited"), "buffer": "1MiB"}
    it = pipeline(kafka, partitions=2, retry_mode=mode, output=True, **settings)
    for partition, key in enumerate("ab"):
        behind = [Message(key, b"x" * 100_000, partition=partition)] * 20
        it.produce(scripted(key, gate.step, partition=partition), *behind)
    first = it.start()
    first.wait_for_calls(2)
    second = it.start()
    moved = second.wait_for_calls(2)[0].key
    second.stop()
    first.wait_for_calls(len(first.calls(moved)) + 1, moved)
    gate.open()
    it.wait_for_lag(0)
    assert sorted(keys(it.outputs())) == ["a"] * 21 + ["b"] * 21
    for key in "ab":
        calls = calls_of([first, second], key)
        waiting = [call for call in calls if call.id == calls[0].id]
        assert attempts(waiting) == list(range(1, len(waiting) + 1))
        assert min(gaps(waiting)) >= 1000


def test_hosts_join_without_waiting_for_long_retries(pipeline, kafka, mode):
    settings = {"retry": fixed(3_600_000, 1), "drain_timeout": "1h"}
    it = pipeline(kafka, partitions=3, retry_mode=mode, **settings)
    it.produce(*(scripted(f"k{n}", "fail", partition=n) for n in range(3)))
    hosts = [it.start()]
    hosts[0].wait_for_calls(3)
    hosts += [it.start(), it.start()]
    wait_for(lambda: sum(map(bool, kafka.members(it.group).values())) == 3, "the handover")
    for host in hosts:
        host.stop()
    assert attempts(calls_of(hosts)) == [1, 1, 1]


def test_hosts_that_come_and_go_under_load_repeat_nothing_and_keep_order(pipeline, kafka):
    settings = {"handler": probe(quiet=True), "retry": fixed(20, 1), "rate": "300/s"}
    it = pipeline(kafka, partitions=4, output=True, **settings)
    scripts = {0: "first 1 fail"}
    it.produce(*(scripted(f"k{n % 41}", scripts.get(n % 10), value=str(n)) for n in range(5000)))
    first = it.start()
    it.wait_for_outputs(50)
    second = it.start()
    wait_for_members(it, 2)
    first.stop()
    it.settings["rate"] = None
    it.start()
    wait_for_members(it, 2)
    second.stop()
    it.wait_for_lag(0)
    handled = [int(output.value) for output in it.outputs()]
    assert sorted(handled, key=lambda n: n % 41) == sorted(range(5000), key=lambda n: n % 41)


def test_a_stop_during_another_hosts_long_drain_repeats_nothing(pipeline, kafka):
    handler = probe(sandbox={"timeout": "1m"})
    it = pipeline(kafka, partitions=6, output=True, handler=handler, drain_timeout="1m")
    leaving = it.start()
    [member] = wait_for_members(it, 1)
    slow = it.start()
    wait_for_members(it, 2)

    def held():
        return {partition for _, partition in kafka.members(it.group)[member]}

    own = wait_for(lambda: len(found := held()) == 3 and found, "an even share")
    it.produce(*(scripted(f"k{n}", "sleep 36000", partition=n) for n in set(range(6)) - own))
    slow.wait_for_calls(3)
    # The third host takes a partition from each. The group then waits for the slow one's drain.
    it.start()
    leaving.wait_for(lambda: leaving.log.count("revoked") == 2, "the second rebalance")
    it.produce(*(Message(f"k{n}", partition=n) for n in own))
    leaving.wait_for_calls(1)
    leaving.stop()
    it.wait_for_lag(0)
    assert sorted(keys(it.outputs())) == [f"k{n}" for n in range(6)]


def test_partitions_assigned_while_the_buffer_is_full_are_served(pipeline, kafka, gate):
    settings = {"handler": gate.probe(), "retry": fixed(200, "unlimited"), "buffer": "1MiB"}
    it = pipeline(kafka, partitions=2, output=True, **settings)
    hosts = it.start(), it.start()
    wait_for_members(it, 2)
    for partition, key in enumerate("ab"):
        behind = [Message(key, b"x" * 100_000, partition=partition)] * 40
        it.produce(scripted(key, gate.step, partition=partition), *behind)
    hosts[0].wait_for_calls(3)
    moved = hosts[1].wait_for_calls(1)[0].key
    hosts[1].stop()
    hosts[0].wait_for_calls(1, moved)
    gate.open()
    it.wait_for_lag(0)
    assert sorted(keys(it.outputs())) == ["a"] * 41 + ["b"] * 41


def test_a_partition_added_while_running_is_read(pipeline, kafka):
    it = pipeline(kafka, start="latest")
    it.brokers["main"]["properties"]["topic.metadata.refresh.interval.ms"] = 500
    it.start().wait_for(lambda: kafka.committed(it.topic, it.group), "the first commit")
    kafka.grow(it.topic, 2)
    it.produce(scripted("a", "permanent", partition=1))
    assert keys(it.wait_for_dead_letters(1)) == ["a"]


def test_a_group_whose_members_share_no_assignor_gets_the_fix(pipeline, kafka):
    it = pipeline(kafka)
    with closing(kafka.consumer(it.group, {"partition.assignment.strategy": "range"})) as other:
        other.subscribe([it.topic])
        wait_for(lambda: other.poll(0.1) or other.assignment(), "the other member to join")
        assert "partition.assignment.strategy" in it.refusal()


def test_more_metadata_than_fits_in_one_batch_is_committed(pipeline, kafka):
    # With its reason, each stuck message takes 370 bytes of metadata.
    settings = {"handler": probe(handler="long-reason 900"), "recover": [probe(recover="fail")]}
    it = pipeline(kafka, partitions=300, breaker=False, drain_timeout="1s", **settings)
    it.produce(*(Message(f"k{n}", partition=n % 300) for n in range(3000)))
    operated = Operated(it)
    operated.wait_for(stuck=3000)
    operated.host.stop()
    again = Operated(it)
    again.wait_for(stuck=3000)
    assert not again.host.calls()
