"""Kafka requests and replies that come late, or fail."""

import time

from harness import Message, keys
from harness.kafka_relay import Api, Once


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
