"""Backlogs, gaps and foreign commits in a Kafka log."""

import pytest
from confluent_kafka import Producer
from harness import PATIENCE, Message, attempts, fixed, keys, scripted, unique, wait_for

DELETED = "the broker deleted messages"


@pytest.mark.parametrize(("key", "codec"), [("stuck", "none"), ("stuck", "lz4"), (None, "none")])
def test_memory_stays_flat_with_a_million_behind_a_stuck_one(pipeline, kafka, gate, key, codec):
    recover = [gate.probe(recover=gate.step)]
    it = pipeline(kafka, buffer="8MiB", handler=gate.probe(quiet=True), recover=recover)
    idle = it.start()
    at_rest = idle.peak_memory_mib()
    idle.stop()
    behind = [Message(key, b"x" * 300)] * 1_000_000
    it.produce(scripted("stuck", "permanent"), *behind, properties={"compression.type": codec})
    host = it.start()
    host.wait_for_calls(3, hook="recover")
    assert it.lag() == 1_000_001
    gate.open()
    it.wait_for_lag(0)
    # The backlog is 300 MB.
    assert host.peak_memory_mib() < at_rest + 100
    assert host.stop().summary()["handled"] == 1_000_000


def test_records_deleted_during_a_wait_are_reported(pipeline, kafka):
    it = pipeline(kafka, retry_mode="redeliver", output=True, retry=fixed(1000, "unlimited"))
    it.produce(scripted("a", "fail"), Message("a"), Message("a", "kept"))
    host = it.start()
    host.wait_for_calls(1)
    kafka.delete_records(it.topic, before=2)
    host.wait_for_log(DELETED)
    it.wait_for_lag(0)
    assert [output.value for output in it.outputs()] == [b"kept"]


def stopped_during_a_wait(pipeline, kafka):
    """Offset 1 waits for an hour, and 3 behind it. Offsets 0 and 2 are done."""
    it = pipeline(kafka, retry=fixed(3_600_000, 1))
    it.produce(Message("first"), scripted("a", "fail"), Message("b"), Message("a"))
    host = it.start()
    host.wait_for_calls(3)
    host.stop()
    assert kafka.committed(it.topic, it.group) == {0: 1}
    return it


def test_records_deleted_during_a_stop_are_reported(pipeline, kafka):
    it = stopped_during_a_wait(pipeline, kafka)
    kafka.delete_records(it.topic, before=2)
    host = it.run()
    assert DELETED in host.log
    assert ([call.key for call in host.calls()], it.lag()) == (["a"], 0)


def test_offsets_moved_forward_by_hand_leave_the_wait_behind(pipeline, kafka):
    it = stopped_during_a_wait(pipeline, kafka)
    kafka.commit(it.topic, it.group, 3, metadata=kafka.commits(it.topic, it.group)[0].metadata)
    assert (attempts(it.run().calls("a")), it.lag()) == ([1], 0)


@pytest.mark.parametrize("metadata", [None, '{"written by": "another program"}'])
def test_offsets_moved_back_by_hand_read_everything_afresh(pipeline, kafka, metadata):
    it = stopped_during_a_wait(pipeline, kafka)
    kafka.commit(it.topic, it.group, 0, metadata=metadata)
    calls = it.start().wait_for_calls(3)
    assert (sorted(call.key for call in calls), attempts(calls)) == (["a", "b", "first"], [1] * 3)


def test_a_commit_beyond_the_end_of_the_log_goes_back_to_its_start(pipeline, kafka):
    it = pipeline(kafka, start="latest")
    it.produce(Message("a"))
    kafka.commit(it.topic, it.group, 1000)
    assert ([call.key for call in it.run().calls()], it.lag()) == (["a"], 0)


def test_a_log_cut_short_is_read_again_from_the_cut(pipeline, kafka, relay, gate):
    it = pipeline(kafka, handler=gate.probe(), retry=fixed(200, "unlimited"))
    it.brokers["main"]["address"] = relay.address
    it.brokers["main"]["properties"]["topic.metadata.refresh.interval.ms"] = 200
    it.produce(scripted("waiting", gate.step), Message("kept"), Message("replaced"))
    host = it.start()
    host.wait_for_calls(1, "replaced")
    # By then the reader has been told what is settled.
    host.wait_for_calls(len(host.calls("waiting")) + 3, "waiting")
    relay.cut_log(it.topic, end=2)
    host.wait_for_log("cut short")
    gate.open()
    it.wait_for_lag(0)
    assert (len(host.calls("kept")), len(host.calls("replaced"))) == (1, 2)


def test_a_compacted_topic_drains_to_a_lag_of_zero(pipeline, kafka):
    config = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    it = pipeline(kafka, topic=kafka.create(config=config), output=True)
    it.produce(Message("once"), *[Message("often")] * 100, Message("gone", None))

    def is_compacted():
        # The cleaner leaves the newest segment alone, and only a new message ends it.
        it.produce(Message(unique("roll")))
        return keys(kafka.read(it.topic)).count("often") == 1

    wait_for(is_compacted, "compaction")
    host = it.run()
    assert sorted(keys(it.outputs())) == sorted(keys(kafka.read(it.topic)))
    assert it.lag() == 0 and DELETED not in host.log


def test_a_log_that_ends_in_transaction_markers_drains_to_a_lag_of_zero(pipeline, kafka):
    it = pipeline(kafka)
    producer = Producer(kafka.properties | {"transactional.id": unique("writer")})
    producer.init_transactions(PATIENCE)
    for key, end in ("kept", producer.commit_transaction), ("undone", producer.abort_transaction):
        producer.begin_transaction()
        producer.produce(it.topic, b"{}", key)
        producer.flush(PATIENCE)
        end(PATIENCE)
    wait_for(lambda: kafka.ends(it.topic) == {0: 4}, "both markers")
    assert ([call.key for call in it.run().calls()], it.lag()) == (["kept"], 0)
