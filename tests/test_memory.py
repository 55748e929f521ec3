"""Peak memory against the backlog, the failure rate, and the bound that `reprise check` prints.

For the figures in docs/limits.md:

    BACKLOGS=1000000,10000000 BUFFER_MIB=64 ./dev exec pytest -s tests/test_memory.py -k backlog
"""

import json
import os
import time

import pytest
from harness import Message, Pipeline, fixed, probe

BACKLOGS = [int(it) for it in os.environ.get("BACKLOGS", "100000,300000").split(",")]
BUFFER_MIB = int(os.environ.get("BUFFER_MIB", "4"))
PERCENTS = [0, 10, 100]
# The source is filled with the same orders again and again.
ORDERS = min(BACKLOGS[0], 1_000_000)
# One run may fill the client's two queues, and another not.
NOISE_MIB = 32


def order(n, broker):
    """The probe's `version` is the percentage that fails. One in a hundred then fails for good."""
    step = "fail" if n % 100 == 0 else "first 1 fail"
    headers = {"probe-handler": f"version 10 {step}; version 100 {step}"} if n % 10 == 0 else {}
    # On Pulsar, `produce` would make an entry for each key.
    key = f"k{n}" if broker.kind == "kafka" else None
    return json.dumps({"key": key, "value": "x" * 16, "headers": headers})


def bound_mib(it):
    checked = json.loads(it.reprise.command("check", "--json", *it.write()).stdout)
    return checked["pipelines"]["main"]["message_memory_bytes"] / 2**20


def at_rest_mib(it):
    """`check` has compiled the plugins, which takes more memory than running them."""
    host = it.start()
    peak = host.peak_memory_mib()
    host.stop()
    return peak


def failing(reprise, broker, percent, topic=None):
    handler = probe(quiet=True, version=str(percent), handler="version 100 first 1 fail")
    # Long enough for waiting messages to fill the buffer.
    retry = fixed(8 * BUFFER_MIB, retries=1)
    settings = {"handler": handler, "retry": retry, "buffer": f"{BUFFER_MIB}MiB", "breaker": False}
    return Pipeline(reprise, broker, topic=topic, **settings)


def drained_mib(it, backlog, percent):
    def is_drained():
        time.sleep(0.2)
        return it.lag() == 0

    host = it.start()
    host.wait_for(is_drained, "the end of the backlog", timeout=120 + backlog / 5000)
    peak, summary = host.peak_memory_mib(), host.stop().summary()
    assert summary["retried"] == backlog * percent // 100
    assert summary["handled"] == backlog - (backlog // 100 if percent else 0)
    return peak


def test_peak_memory_does_not_grow_with_the_backlog(reprise, broker):
    idle = failing(reprise, broker, 0)
    bound, at_rest = bound_mib(idle), at_rest_mib(idle)
    print(f"\n{broker.kind}: {at_rest:.0f} MiB at rest, and a bound of {bound:.0f} more")
    topic, orders = broker.create(partitions=4), reprise.directory / "orders.jsonl"
    orders.write_text("\n".join(order(n, broker) for n in range(ORDERS)))
    if broker.kind == "kafka":
        idle.brokers["main"]["properties"]["compression.type"] = "lz4"
    peaks, produced = {percent: [] for percent in PERCENTS}, 0
    for backlog in BACKLOGS:
        while produced < backlog:
            reprise.spawn("produce", topic, orders, *idle.write()).finish(timeout=600)
            produced += ORDERS
        for percent in PERCENTS:
            peak = drained_mib(failing(reprise, broker, percent, topic), backlog, percent)
            print(f"{broker.kind}: {backlog:,} messages, {percent}% fail: {peak:.0f} MiB")
            peaks[percent].append(peak)
    for percent, (first, *later) in peaks.items():
        assert max(first, *later) <= at_rest + bound, percent
        assert max(later) <= first + NOISE_MIB, percent


@pytest.mark.parametrize(
    ("codec", "message", "count"),
    [
        ("zstd", Message(None, b"x" * 2000), 100_000),
        ("none", Message(None, None, {"all": b"x" * 20_000}), 10_000),
    ],
    ids=["compressed", "headers-alone"],
)
def test_what_kafka_has_fetched_stays_within_the_bound(pipeline, kafka, codec, message, count):
    """Calls are paced, so the client's queue is full."""
    it = pipeline(kafka, partitions=4, buffer="4MiB", handler=probe(), rate="100/s")
    bound, at_rest = bound_mib(it), at_rest_mib(it)
    it.produce(*[message] * count, properties={"compression.type": codec})
    host = it.start()
    host.wait_for_calls(300)
    assert host.peak_memory_mib() <= at_rest + bound
