"""A million orders through each language's starter handler. pytest runs it only when named:

./dev exec pytest -s tests/soak.py -k python
"""

import json
import os
import time

import pytest
from harness import Message, usage
from harness.projects import BUILD_PATIENCE, build_project, new_project, turn
from test_new import LANGUAGES

COUNT = int(os.environ.get("COUNT", 1_000_000))
ALLOWED_GROWTH_MIB = 16


def order(number):
    value = json.dumps({"id": number, "cents": 1250, "note": ""})
    value = value.replace('""', '"' + "x" * (256 - len(value)) + '"')
    return Message(f"customer-{number % 10_000}", value, {"trace": "0123456789abcdef"})


def load_seconds(reprise, arguments, env):
    """The time that `reprise check` takes on the clock, and on all cores together."""
    before = os.times()
    reprise.spawn("check", *arguments, env=env).finish(BUILD_PATIENCE)
    after = os.times()
    cpu = sum(after[2:4]) - sum(before[2:4])
    return f"{after.elapsed - before.elapsed:.2f} s ({cpu:.2f} s of CPU)"


@pytest.mark.parametrize("language", LANGUAGES)
def test_memory_stays_flat_and_nothing_fails(reprise, pipeline, kafka, tmp_path, language):
    with turn(language):
        plugin = build_project(new_project(tmp_path / "p", language))
    # Two instances. On a busy machine the host would add more, which would look like a leak.
    handler = {"plugin": plugin, "currency": "EUR"}
    it = pipeline(kafka, partitions=8, output=True, handler=handler, concurrency=2)
    env = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    cold, cached = (load_seconds(reprise, it.write(), env) for _ in range(2))
    kafka.produce(it.topic, map(order, range(COUNT)))

    host = it.start(env=env)
    started = host.cpu_seconds()
    peaks, done = [0] * 4, 0
    while done < COUNT:
        assert host.process.poll() is None and "kind=" not in host.log, host.log_tail()
        resident = usage.resident_mib(host.process.pid)
        peaks[done * 4 // COUNT] = max(peaks[done * 4 // COUNT], round(resident))
        done = COUNT - it.lag()
        time.sleep(0.1)
    cpu = host.cpu_seconds()
    host.stop()

    print(f"\n{language}: {plugin.stat().st_size / 1e6:.2f} MB; loads in {cold}, cached {cached}")
    print(f"{(cpu - started) / COUNT * 1e6:.1f} µs of CPU a message; peak MiB by quarter: {peaks}")
    assert "kind=" not in host.log and sum(kafka.ends(it.output).values()) == COUNT
    assert max(peaks[2:]) <= max(peaks[:2]) + ALLOWED_GROWTH_MIB
    kafka.delete(it.topic)
    kafka.delete(it.output)
