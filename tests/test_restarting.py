"""Stops, crashes and where a group starts."""

import signal
import threading

import pytest
from harness import (
    PATIENCE,
    Message,
    Reply,
    attempts,
    calls_of,
    fixed,
    keys,
    now_ms,
    probe,
    scripted,
)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT], ids=["term", "int"])
def test_a_stop_finishes_and_commits_the_calls_in_flight(pipeline, broker, how):
    it = pipeline(broker, output=True, commit_interval="1h")
    it.produce(scripted("a", "sleep 1500"))
    host = it.start()
    host.wait_for_calls(1)
    host.process.send_signal(how)
    assert host.finish().summary()["handled"] == 1
    assert keys(it.outputs()) == ["a"]
    it.wait_for_lag(0)


def test_a_call_that_outlasts_the_drain_is_left_for_the_next_host(pipeline, broker, web):
    answer = threading.Event()
    web.respond = lambda request: Reply(200 if answer.wait(2 * PATIENCE) else 500)
    handler = {"plugin": "http", "url": web.url, "sandbox": {"timeout": "1h"}}
    it = pipeline(broker, handler=handler, drain_timeout="500ms")
    it.produce(Message("a"))
    host = it.start()
    host.wait_for(lambda: web.requests, "the call")
    host.stop()
    assert it.lag() == 1
    answer.set()
    assert it.run().summary()["handled"] == 1


def test_a_stop_with_100_000_waiting_messages_repeats_nothing_and_keeps_counts(pipeline, kafka):
    handler = probe(version="old", quiet=True)
    it = pipeline(kafka, output=True, handler=handler, retry=fixed(15_000, 50), breaker=False)
    messages = []
    for n in range(100_000):
        messages.append(scripted(f"w{n}", "version old fail", value="1"))
        if n % 20 == 19:
            messages += [scripted(f"w{n}", value="2"), scripted(f"free{n}")]
    it.produce(*messages)
    began = now_ms()
    host = it.start()
    host.wait_for(lambda: kafka.ends(it.output)[0] >= 5000, "the free messages' outputs")
    retried = host.stop().summary()["retried"]
    assert kafka.read(f"{it.group}.reprise-progress")

    handler["version"] = "new"
    it.run()
    outputs = it.outputs()
    assert sorted(keys(outputs)) == sorted(keys(messages))
    assert sum(int(output.header("probe-attempt")) - 1 for output in outputs) == retried
    again = [output for output in outputs if output.header("probe-attempt") != b"1"]
    assert len(again) == 100_000
    assert min(int(output.header("probe-time")) for output in again) >= began + 15_000
    last = {output.key: output.value for output in outputs}
    assert {last[b"w%d" % n] for n in range(19, 100_000, 20)} == {b"2"}


def test_a_crash_keeps_the_counts_and_progress_that_were_committed(pipeline, kafka, gate):
    it = pipeline(kafka, output=True, handler=gate.probe(), retry=fixed(500, "unlimited"))
    it.produce(scripted("a", gate.step), scripted("b"))
    first = it.start()
    first.wait_for_calls(2, "a")
    it.wait_for_outputs(1)
    # One commit may have been on its way, so the second change is sure to be newer than that.
    for _ in range(2):
        wait_for_new_commit(first, it)
    first.kill()
    gate.open()
    [call] = it.run().calls()
    assert call.key == "a" and call.attempt > 1


def wait_for_new_commit(host, it):
    def metadata():
        return it.broker.commits(it.topic, it.group)[0].metadata

    before = metadata()
    host.wait_for(lambda: metadata() != before, "a commit")


def mixed_load(count):
    """Most succeed at once, some on a retry, and a few never."""
    scripts = {0: "fail", 1: "first 1 fail", 2: "first 2 fail"}
    return [scripted(f"k{n % 199}", scripts.get(n % 100), value=str(n)) for n in range(count)]


def restart_under_load(pipeline, broker, mode, end):
    """Returns the values that were handled or dead-lettered."""
    settings = {"retry_mode": mode, "retry": fixed(5, 2), "breaker": False, "rate": "500/s"}
    it = pipeline(broker, partitions=3, output=True, handler=probe(quiet=True), **settings)
    if broker.kind == "kafka" and end == "kill":
        it.brokers["main"]["properties"]["session.timeout.ms"] = 2000
    it.produce(*mixed_load(3000))
    for _ in range(4):
        done = len(it.outputs())
        host = it.start()
        it.wait_for_outputs(min(done + 50, 2970))
        getattr(host, end)()
    it.settings["rate"] = None
    it.run()
    return [int(message.value) for message in it.outputs() + it.dead_letters()]


@pytest.mark.parametrize("mode", ["memory", "topic"])
def test_frequent_stops_under_load_lose_nothing_and_repeat_nothing(pipeline, broker, mode):
    assert sorted(restart_under_load(pipeline, broker, mode, "stop")) == list(range(3000))


@pytest.mark.parametrize("mode", ["memory", "topic"])
def test_frequent_crashes_under_load_lose_nothing(pipeline, broker, mode):
    assert set(restart_under_load(pipeline, broker, mode, "kill")) == set(range(3000))


def test_start_latest_applies_only_while_the_group_is_new(pipeline, broker):
    it = pipeline(broker, partitions=2, start="latest")
    it.produce(Message("before", partition=0), Message("before", partition=1))
    first = it.run()
    it.produce(Message("between", partition=0), Message("between", partition=1))
    calls = calls_of([first, it.run()])
    assert ([call.key for call in calls], attempts(calls)) == (["between"] * 2, [1, 1])


def test_start_latest_is_committed_at_once_and_outlasts_a_crash(pipeline, broker):
    it = pipeline(broker, start="latest", commit_interval="1h")
    it.produce(Message("before"))
    host = it.start()
    it.wait_for_lag(0)
    host.kill()
    it.produce(Message("after"))
    assert [call.key for call in it.run().calls()] == ["after"]


def test_a_partition_added_during_a_stop_is_read_from_its_start(pipeline, broker):
    it = pipeline(broker, partitions=2, start="latest")
    it.run()
    broker.grow(it.topic, 3)
    it.produce(Message("a", partition=2))
    assert [call.key for call in it.run().calls()] == ["a"]
