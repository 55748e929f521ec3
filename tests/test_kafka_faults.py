"""Kafka requests and replies that come late, or fail."""

import time
from contextlib import closing

from harness import Message, keys, wait_for
from harness.kafka_relay import Api, Once, overwrite

COORDINATOR_LOAD_IN_PROGRESS = 14


def test_a_first_output_that_fails_is_not_overtaken(pipeline, kafka, relay):
    it = pipeline(kafka, output=True)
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
    assert keys(it.outputs()) == ["first", "second"]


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
