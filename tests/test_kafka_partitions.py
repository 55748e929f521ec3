"""One Kafka partition in trouble, among healthy ones."""

import pytest
from harness import Message, fixed, scripted
from harness.admin import Operated
from harness.kafka_relay import Api, Once


def test_a_topic_deleted_as_it_is_assigned_holds_up_no_other(pipeline, kafka, relay):
    it, doomed = pipeline(kafka), kafka.create()
    it.settings["topics"].append(doomed)
    it.brokers["main"]["address"] = relay.address
    relay.replies[Api.SYNC_GROUP] = Once(lambda frame: kafka.delete(doomed) or frame)
    it.produce(Message("a"))
    host = it.start()
    host.wait_for_calls(1)
    host.stop()
    assert it.lag() == 0


def test_a_deleted_topic_does_not_fail_the_last_commit(pipeline, kafka):
    it, doomed = pipeline(kafka, commit_interval="1h", drain_timeout="1s"), kafka.create()
    it.settings["topics"].append(doomed)
    it.produce(Message("a"))
    host = it.start()
    host.wait_for_calls(1)
    kafka.delete(doomed)
    assert "the last commit failed" not in host.stop().log
    assert it.lag() == 0


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_a_new_partition_without_a_leader_waits_alone(pipeline, kafka, relay, protocol):
    it = pipeline(kafka, partitions=2)
    it.brokers["main"] |= {"address": relay.address, "properties": {"group.protocol": protocol}}
    it.produce(Message("led", partition=0), Message("unled", partition=1))
    relay.hide_leader(it.topic, 1)
    host = it.start()
    host.wait_for_calls(1, "led")
    host.wait_for_log("no broker answers for .* partition 1")
    relay.show_leaders()
    it.wait_for_lag(0)
    assert [call.key for call in host.calls()] == ["led", "unled"]


def test_a_group_with_commits_starts_and_shows_lag_without_a_leader(pipeline, kafka, relay):
    it = pipeline(kafka, partitions=2, start="latest", retry=fixed(3_600_000, 1))
    it.brokers["main"]["address"] = relay.address
    for partition in 0, 1:
        kafka.commit(it.topic, it.group, 0, partition)
    it.produce(scripted("led", "fail", partition=0))
    relay.hide_leader(it.topic, 1)
    operated = Operated(it)
    operated.host.wait_for_calls(1, "led")
    operated.wait_for(lag=1)


def test_an_unreadable_progress_topic_holds_up_only_what_points_into_it(pipeline, kafka, relay):
    it = pipeline(kafka, partitions=2, retry=fixed(3_600_000, 1), breaker=False)
    it.brokers["main"]["address"] = relay.address
    it.produce(*(scripted(f"k{n}", "fail", partition=0) for n in range(400)))
    first = it.start()
    first.wait_for_calls(400)
    first.stop()
    relay.hide_leader(f"{it.group}.reprise-progress", 0)
    it.produce(Message("held", partition=0), Message("free", partition=1))
    host = it.start()
    host.wait_for_calls(1, "free")
    assert not host.calls("held")
    relay.show_leaders()
    host.wait_for_calls(1, "held")
    assert [call.key for call in host.calls()] == ["free", "held"]


@pytest.mark.parametrize("assignor", ["cooperative-sticky", "range"])
def test_a_waiting_partition_is_handed_over(pipeline, kafka, relay, assignor):
    it = pipeline(kafka, partitions=2)
    it.brokers["main"]["address"] = relay.address
    it.brokers["main"]["properties"]["partition.assignment.strategy"] = assignor
    it.produce(Message("a", partition=0), Message("b", partition=1))
    relay.hide_leader(it.topic, 0, 1)
    hosts = [it.start()]
    hosts[0].wait_for_log("assigned")
    hosts.append(it.start())
    hosts[1].wait_for_log("assigned")
    relay.show_leaders()
    it.wait_for_lag(0)
    assert [len(host.calls()) for host in hosts] == [1, 1]
