"""Kafka requests and replies that come late, or fail."""

import time
from contextlib import closing

from harness import Message, calls_of, keys, wait_for
from harness.kafka_relay import Api, Once, overwrite

COORDINATOR_LOAD_IN_PROGRESS = 14


def outputs_after_a_failed_first(it, relay):
    it.brokers["main"]["address"] = relay.address

    def hold_and_misdirect(frame):
        # Time for the second output to be sent, if the producer does not wait for the first.
        time.sleep(1)
        return frame.replace(it.output.encode(), it.output.upper().encode())

    relay.requests[Api.PRODUCE] = first = Once(hold_and_misdirect)
    host = it.start()
    it.produce(Message("first"))
    host.wait_for(first.began.is_set, "the first output")
    it.produce(Message("second"))
    it.wait_for_lag(0)
    return keys(it.outputs())


def test_a_first_output_that_fails_is_not_overtaken(pipeline, kafka, relay):
    it = pipeline(kafka, output=True)
    assert outputs_after_a_failed_first(it, relay) == ["first", "second"]


def test_with_more_requests_in_flight_it_is_still_not_lost(pipeline, kafka, relay):
    it = pipeline(kafka, output=True)
    it.brokers["main"]["properties"]["max.in.flight"] = 5
    assert set(outputs_after_a_failed_first(it, relay)) == {"first", "second"}


def test_an_invalid_output_is_found_among_its_batch(pipeline, kafka, relay):
    it = pipeline(kafka, output=kafka.create(config={"cleanup.policy": "compact"}))
    it.brokers["main"]["address"] = relay.address
    relay.replies[Api.DESCRIBE_CONFIGS] = lambda frame: frame.replace(b"compact", b"unknown")
    it.produce(*map(Message, ["a", "b", None, "c", "d"]))
    it.run()
    assert (sorted(keys(it.outputs())), keys(it.dead_letters())) == (list("abcd"), [None])


def test_a_commit_retried_across_a_rebalance_loses_no_assignment(pipeline, kafka, relay):
    it, elsewhere = pipeline(kafka), kafka.create()
    it.brokers["main"]["address"] = relay.address
    backoff = {"retry.backoff.ms": 3000, "retry.backoff.max.ms": 3000}
    it.brokers["main"]["properties"] |= backoff | {"heartbeat.interval.ms": 100}
    host = it.start()
    it.produce(Message("before"))
    it.wait_for_lag(0)

    # The only partition's error comes last, but for three empty lists of tags.
    busy = Once(lambda frame: overwrite(frame, -5, COORDINATOR_LOAD_IN_PROGRESS.to_bytes(2)))
    relay.replies[Api.OFFSET_COMMIT] = busy
    it.produce(Message("during"))
    host.wait_for(busy.began.is_set, "the commit")
    relay.replies[Api.OFFSET_COMMIT] = retried = Once(bytes)
    sticky = {"partition.assignment.strategy": "cooperative-sticky"}
    with closing(kafka.consumer(it.group, sticky)) as other:
        other.subscribe([elsewhere])
        wait_for(lambda: other.poll(0.1) or other.assignment(), "the other member to join")
        host.wait_for(retried.began.is_set, "the commit's retry")
        it.produce(Message("after"))
        it.wait_for_lag(0)
        assert "lost an assignment" not in host.stop().log
    assert [call.key for call in host.calls()] == ["before", "during", "after"]


def interval_at(heartbeat):
    """In a reply without an error, it follows the member's id and epoch."""
    return None if any(heartbeat[9:11]) else 12 + max(heartbeat[12], 1) + 4


def quicken(heartbeat):
    """A heartbeat times out after one interval, and the broker's own is 5 s."""
    at = interval_at(heartbeat)
    return overwrite(heartbeat, at, (500).to_bytes(4)) if at else heartbeat


def has_assignment(heartbeat):
    at = interval_at(heartbeat)
    return at and heartbeat[at + 4] == 1


def test_a_revoke_in_a_heartbeat_that_times_out_stalls_no_rebalance(pipeline, kafka, relay):
    it = pipeline(kafka, partitions=2)
    it.brokers["main"] |= {"address": relay.address, "properties": {"group.protocol": "consumer"}}
    relay.replies[Api.CONSUMER_GROUP_HEARTBEAT] = quicken
    hosts = [it.start()]
    it.produce(Message("a", partition=0), Message("b", partition=1))
    it.wait_for_lag(0)

    late = Once(lambda heartbeat: time.sleep(3) or heartbeat, has_assignment)
    # A reply names its member, and only the first host's is to be late.
    [member] = kafka.members(it.group)
    relay.replies[Api.CONSUMER_GROUP_HEARTBEAT] = lambda reply: (
        late(quicken(reply)) if member.encode() in reply else quicken(reply)
    )
    hosts.append(it.start())
    hosts[0].wait_for(late.began.is_set, "the revoke")
    it.produce(Message("c", partition=0), Message("d", partition=1))
    hosts[1].wait_for_log("assigned")
    it.produce(Message("e", partition=0), Message("f", partition=1))
    it.wait_for_lag(0)
    assert sorted(call.key for call in calls_of(hosts)) == list("abcdef")
