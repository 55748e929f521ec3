"""How late a 1 s retry comes while many messages wait an hour on retry topics."""

import json
import time
from collections.abc import Iterable, Iterator
from functools import partial

from harness import fixed, probe, usage
from harness.reprise import CALL

from .orders import Shape
from .process import Process, run_to_end
from .rig import Rig, Topic, reprise
from .suite import Row, Suite, rounded, setting

COUNT = setting("COUNT", 1_000_000)
# Enough keys to end every partition with one.
MARKERS = 200
RETRIES = 10
DELAY_MS = 1000
IDLE_SECONDS = 5


def produce(rig: Rig, topic: Topic, messages: Iterable[object]) -> None:
    file = rig.directory / "messages.jsonl"
    file.write_text("".join(json.dumps(message) + "\n" for message in messages))
    run_to_end(reprise("produce", topic.name, file, "--address", topic.broker.address), 1)


def call_times(host: Process, key: str) -> list[int]:
    return [int(call[4]) for call in CALL.findall(host.log) if call[2].startswith(key)]


def add_waiting(rig: Rig, source: Topic, host: Process, count: int) -> None:
    rig.fill(source, count, Shape(headers=(("delay", "3600"),)))
    marker = f"after-{count}-"
    produce(rig, source, ({"key": f"{marker}{n}"} for n in range(MARKERS)))
    host.wait_for(lambda: len(call_times(host, marker)) >= MARKERS, "the last of them")


def lateness_ms(rig: Rig, source: Topic, host: Process, prefix: str) -> list[int]:
    keys = [f"{prefix}-{n}." for n in range(RETRIES)]
    for key in keys:
        produce(rig, source, [{"key": key, "headers": {"probe-handler": "first 1 fail"}}])
    host.wait_for(lambda: len(call_times(host, prefix)) == 2 * RETRIES, "the retries")
    calls = (call_times(host, key) for key in keys)
    return [retried - failed - DELAY_MS for failed, retried in calls]


def measure(kind: str, rig: Rig) -> Iterator[Row]:
    settings = {
        "retry_mode": "topic",
        "filters": [{"plugin": "delay", "by_header": "delay"}],
        "handler": probe(),
        "retry": fixed(DELAY_MS, retries=1),
    }
    with rig.topic(kind) as source, rig.host(kind, [settings | {"topics": [source.name]}]) as host:
        host.wait_until_ready()
        waiting = 0
        for more in (COUNT // 10, COUNT - COUNT // 10):
            began = usage.cpu_seconds(host.pid)
            add_waiting(rig, source, host, more)
            parking = usage.cpu_seconds(host.pid) - began
            waiting += more
            late = lateness_ms(rig, source, host, f"retry-{waiting}")
            began = usage.cpu_seconds(host.pid)
            time.sleep(IDLE_SECONDS)
            idle = (usage.cpu_seconds(host.pid) - began) / IDLE_SECONDS
            yield [
                kind.title(),
                f"{waiting:,}",
                rounded(parking / more * 1e9),
                f"{min(late)} to {max(late)}",
                f"{usage.peak_mib(host.pid):.0f}",
                f"{100 * idle:.1f}",
            ]


SUITE = Suite(
    f"Messages wait an hour in `topic` mode, and {RETRIES} new ones are each retried after 1 s",
    ["Broker", "Waiting", "CPU ns to park each", "Retries late by, ms", "Peak MiB", "% of a core"],
    {f"on-{kind}": partial(measure, kind) for kind in ("kafka", "pulsar")},
)
