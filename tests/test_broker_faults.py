"""Brokers that lose logs, members and topics, or that send the host elsewhere."""

import signal
import threading
from contextlib import closing

import pytest
from harness import (
    PATIENCE,
    Message,
    Reply,
    attempts,
    fixed,
    free_port,
    gaps,
    keys,
    referrer,
    scripted,
    stays,
    wait_for,
)
from harness.pulsar import NAMESPACE


def test_records_deleted_behind_a_full_buffer_are_reported(pipeline, kafka, gate):
    settings = {"handler": gate.probe(), "retry": fixed(200, "unlimited"), "buffer": "1MiB"}
    it = pipeline(kafka, **settings)
    it.produce(scripted("a", gate.step), *[Message("a", b"x" * 100_000)] * 100, Message("kept"))
    host = it.start()
    host.wait_for_calls(2)
    kafka.delete_records(it.topic, before=101)
    gate.open()
    it.wait_for_lag(0)
    assert "the broker deleted messages" in host.log and "to=100" in host.log
    assert len(host.calls("kept")) == 1


def test_a_topic_that_is_deleted_and_made_again_is_read_from_its_start(pipeline, kafka):
    it = pipeline(kafka)
    it.produce(*map(Message, "abc"))
    host = it.start()
    it.wait_for_lag(0)
    kafka.delete(it.topic)
    kafka.create(it.topic)
    it.produce(Message("new"))
    host.wait_for_calls(1, "new")
    it.wait_for_lag(0)


def test_a_call_that_outlives_a_lost_assignment_is_not_overlapped(pipeline, kafka, web):
    answer = threading.Event()
    web.respond = lambda request: Reply(200 if answer.wait(2 * PATIENCE) else 500)
    it = pipeline(kafka, handler={"plugin": "http", "url": web.url, "sandbox": {"timeout": "1h"}})
    it.brokers["main"]["properties"]["session.timeout.ms"] = 3000
    it.produce(Message("a", "first"), Message("a", "second"))
    host = it.start()
    host.wait_for(lambda: web.requests, "the call")
    host.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: not kafka.members(it.group), "the session to end")
    host.process.send_signal(signal.SIGCONT)
    host.wait_for_log("(?s)lost an assignment.*assigned")
    stays(lambda: len(web.requests) == 1, "no second call")
    answer.set()
    it.wait_for_lag(0)
    assert [request.body for request in web.requests] == [b"first", b"first", b"second"]


@pytest.mark.parametrize(
    ("order", "mode"), [("key", "memory"), ("partition", "memory"), ("key", "redeliver")]
)
def test_counts_and_due_times_outlast_a_topic_unload(pipeline, pulsar, order, mode):
    it = pipeline(pulsar, order=order, retry_mode=mode, retry=fixed(1500, 2))
    batching = {"batching_enabled": True, "batching_max_publish_delay_ms": 60_000}
    it.produce(Message("done"), scripted("poison", "fail"), **batching)
    host = it.start()
    for count in 1, 2:
        host.wait_for_calls(count, "poison")
        pulsar.unload(it.topic)
    it.wait_for_dead_letters(1)
    it.wait_for_lag(0)
    assert "subscribing again" in host.log
    assert (attempts(host.calls("poison")), attempts(host.calls("done"))) == ([1, 2, 3], [1])
    assert min(gaps(host.calls("poison"))) >= 1500


def test_a_call_that_outlives_a_topic_unload_is_not_repeated(pipeline, pulsar, web):
    answer = threading.Event()
    web.respond = lambda request: Reply(200 if answer.wait(2 * PATIENCE) else 500)
    it = pipeline(pulsar, handler={"plugin": "http", "url": web.url, "sandbox": {"timeout": "1h"}})
    it.produce(Message("a", "first"), Message("a", "second"))
    host = it.start()
    host.wait_for(lambda: web.requests, "the call")
    pulsar.unload(it.topic)
    host.wait_for_log("subscribing again")
    answer.set()
    it.wait_for_lag(0)
    assert [request.body for request in web.requests] == [b"first", b"second"]


def test_a_pulsar_dead_letter_topic_that_is_deleted_comes_back_and_keeps_letters(pipeline, pulsar):
    it = pipeline(pulsar)
    it.start()
    it.produce(scripted("before", "permanent"))
    it.wait_for_lag(0)
    pulsar.admin("DELETE", f"{NAMESPACE}/{it.dead_letter_topic}?force=true")
    it.produce(scripted("after", "permanent"))
    it.wait_for_lag(0)
    assert pulsar.lag(it.dead_letter_topic, it.group) == 1
    assert keys(it.dead_letters()) == ["after"]


@pytest.mark.parametrize("mode", ["memory", "redeliver"])
def test_copies_left_from_topic_mode_wait_without_spinning(pipeline, broker, mode):
    it = pipeline(broker, retry_mode="topic", output=True)
    it.settings["retry"] = {"plugin": it.settings["handler"]["plugin"]}
    it.settings["breaker"] = False
    long = [scripted(f"k{n}", "fail", retry="delay 29000", value=b"x" * 50_000) for n in range(6)]
    it.produce(*long, scripted("short", "first 1 fail", retry="delay 6000"))
    first = it.start()
    it.wait_for_lag(0)
    first.stop()
    it.settings["retry_mode"] = mode
    host = it.start()
    cpu = host.cpu_seconds()
    [call] = host.wait_for_calls(1)
    assert (call.key, call.attempt) == ("short", 2)
    assert call.time >= first.calls("short")[0].time + 6000
    assert host.cpu_seconds() < cpu + 1


def forwards_through(front, pipeline, pulsar, bad="fail"):
    it = pipeline(pulsar, partitions=2, output=True, retry=fixed(10, 1))
    it.brokers["main"]["address"] = front.address
    it.produce(Message("good"), scripted("bad", bad))
    it.run()
    assert (keys(it.outputs()), keys(it.dead_letters()), it.lag()) == (["good"], ["bad"], 0)


SUBSCRIBE, PRODUCER = referrer.field(1, 4), referrer.field(1, 5)


def test_a_lookup_that_is_redirected_is_followed(pipeline, pulsar):
    with closing(referrer.Referrer(pulsar.address, referrer.redirect(pulsar.address))) as front:
        forwards_through(front, pipeline, pulsar)
    assert not {frame[4:6] for frames in front.heard for frame in frames} & {SUBSCRIBE, PRODUCER}


def test_a_broker_behind_a_proxy_is_reached_through_it_and_gives_its_limit(pipeline, pulsar):
    behind = f"127.0.0.1:{free_port()}"
    change = referrer.through_proxy(f"pulsar://{behind}")
    with closing(referrer.Referrer(pulsar.address, change, limit=50_000)) as front:
        forwards_through(front, pipeline, pulsar, bad="huge 60000")
    busy = [it for it in front.heard if {frame[4:6] for frame in it} & {SUBSCRIBE, PRODUCER}]
    assert busy and all(referrer.field(6, behind.encode()) in hello for hello, *_ in busy)
