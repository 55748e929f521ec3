"""What may run when: order, concurrency, rate and the breaker."""

import threading
from collections import Counter

from harness import (
    PATIENCE,
    Message,
    Reply,
    attempts,
    fixed,
    gaps,
    keys,
    now_ms,
    probe,
    scripted,
    stays,
)


def labelled(key, label, script=None):
    return scripted(key, script, headers={"label": label})


def labels(messages):
    return [message.header("label").decode() for message in messages]


def waiting_pipeline(pipeline, broker, gate, order):
    """Its first message waits at the gate."""
    retry = fixed(100, "unlimited")
    it = pipeline(broker, order=order, output=True, handler=gate.probe(), retry=retry)
    it.produce(
        labelled("a", "a1", gate.step),
        labelled("a", "a2"),
        labelled("b", "b1"),
        labelled("a", "a3"),
        labelled("b", "b2"),
    )
    return it


def test_a_waiting_key_holds_back_its_own_messages_and_no_others(pipeline, broker, gate):
    it = waiting_pipeline(pipeline, broker, gate, "key")
    host = it.start()
    host.wait_for_calls(3, "a")
    assert labels(it.wait_for_outputs(2)) == ["b1", "b2"]
    gate.open()
    assert labels(it.wait_for_outputs(5)) == ["b1", "b2", "a1", "a2", "a3"]
    it.wait_for_lag()


def test_partition_order_holds_back_the_whole_partition(pipeline, broker, gate):
    it = waiting_pipeline(pipeline, broker, gate, "partition")
    host = it.start()
    assert attempts(host.wait_for_calls(3)[:3]) == [1, 2, 3]
    gate.open()
    assert labels(it.wait_for_outputs(5)) == ["a1", "a2", "b1", "a3", "b2"]


def test_without_order_a_waiting_message_is_overtaken(pipeline, broker, gate):
    it = waiting_pipeline(pipeline, broker, gate, "none")
    it.start()
    assert sorted(labels(it.wait_for_outputs(4))) == ["a2", "a3", "b1", "b2"]
    gate.open()
    assert labels(it.wait_for_outputs(5))[4:] == ["a1"]


def test_keyless_messages_do_not_wait_for_each_other(pipeline, broker):
    it = pipeline(broker, output=True, retry=fixed(3_600_000, 1))
    it.produce(labelled(None, "waits", "fail"), labelled(None, "goes"))
    it.start()
    assert labels(it.wait_for_outputs(1)) == ["goes"]


def test_concurrency_is_reached_and_not_exceeded(pipeline, kafka, web):
    answer = threading.Event()
    web.respond = lambda request: Reply(200 if answer.wait(PATIENCE) else 500)
    handler = {"plugin": "http", "url": web.url, "sandbox": {"timeout": "5m"}}
    it = pipeline(kafka, concurrency=5, handler=handler)
    it.produce(*(Message(f"k{n}") for n in range(20)))
    host = it.start()
    host.wait_for(lambda: len(web.requests) >= 5, "five calls in flight")
    stays(lambda: len(web.requests) == 5, "five calls in flight")
    answer.set()
    it.wait_for_lag()
    assert len(web.requests) == 20


def test_calls_for_one_key_never_overlap(pipeline, kafka):
    it = pipeline(kafka)
    it.produce(*(scripted(f"k{n % 3}", "sleep 50") for n in range(30)))
    host = it.run()
    assert len(host.calls()) == 30
    assert all(min(gaps(host.calls(key))) >= 50 for key in ("k0", "k1", "k2"))


def test_rate_spaces_calls_evenly_and_saves_up_no_burst(pipeline, kafka):
    it = pipeline(kafka, rate="20/s", retry=fixed(1, 1))
    host = it.start()
    stays(lambda: not host.calls(), "no calls")
    began = now_ms()
    it.produce(*(scripted(f"k{n}", "first 1 fail") for n in range(20)))
    times = sorted(call.time for call in host.wait_for_calls(40))
    assert [n for n, time in enumerate(times) if time < began + 50 * n] == []


def test_the_breaker_keeps_an_outage_out_of_the_dead_letters(pipeline, kafka, web):
    web.respond = lambda request: Reply(503)
    handler = {"plugin": "http", "url": web.url}
    it = pipeline(kafka, breaker={"after": 5}, concurrency=1, handler=handler, retry=fixed(10, 3))
    it.produce(*(Message(f"k{n}") for n in range(100)))
    host = it.start()
    host.wait_for(lambda: len(web.requests) >= 7, "two probes")
    web.respond = lambda request: Reply(200)
    first, second = gaps(web.requests[4:7])
    assert first >= 1000 and first + second >= 3000
    it.wait_for_lag()
    summary = host.stop().summary()
    assert summary["recovered"] <= 1
    assert summary["handled"] + summary["recovered"] == 100


def test_without_the_breaker_an_outage_uses_up_every_attempt(pipeline, kafka):
    it = pipeline(kafka, breaker=False, retry=fixed(10, 1), handler=probe(handler="fail"))
    it.produce(*(Message(f"k{n}") for n in range(300)))
    assert it.run().summary()["retried"] == 300
    assert len(it.dead_letters()) == 300


def test_a_run_of_poison_cannot_hold_the_breaker_open(pipeline, kafka):
    retry = fixed(3_600_000, 1)
    it = pipeline(kafka, output=True, breaker={"after": 3}, concurrency=1, retry=retry)
    it.produce(*(scripted(f"bad{n}", "sleep 2; fail") for n in range(50)), scripted("good"))
    it.start()
    assert keys(it.wait_for_outputs(1)) == ["good"]


def test_faults_of_the_message_itself_do_not_open_the_breaker(pipeline, kafka):
    it = pipeline(kafka, breaker={"after": 2}, concurrency=1, retry=fixed(1, 0))
    it.produce(*(scripted(f"k{n}", ["permanent", "trap"][n % 2]) for n in range(40)))
    host = it.run()
    assert len(it.dead_letters()) == 40
    assert "breaker" not in host.log


def test_the_partitions_of_a_backlog_take_turns(pipeline, kafka):
    it = pipeline(kafka, partitions=4, output=True, handler={"plugin": "forward"}, rate="5000/s")
    it.produce(*(Message(None, f"{p}" * 2000, partition=p) for p in range(4) for _ in range(8000)))
    host = it.start()
    host.wait_for(lambda: sum(kafka.ends(it.output).values()) >= 12_000, "some of the backlog")
    host.stop()
    shares = Counter(int(output.value[:1]) for output in it.outputs()[:12_000])
    assert all(shares[p] >= 1000 for p in range(4)), shares


def test_a_stop_amid_many_short_waits_keeps_order_and_repeats_nothing(pipeline, kafka):
    handler = probe(handler="sleep 2", quiet=True)
    it = pipeline(kafka, output=True, concurrency=200, handler=handler)
    it.produce(*(Message(f"k{n % 1000}", str(n)) for n in range(10_000)))
    host = it.start()
    host.wait_for(lambda: sum(kafka.ends(it.output).values()) >= 2000, "some outputs")
    assert host.stop().summary()["handled"] + it.run().summary()["handled"] == 10_000
    by_key = sorted((int(output.value) for output in it.outputs()), key=lambda n: n % 1000)
    assert by_key == [n for key in range(1000) for n in range(key, 10_000, 1000)]
