"""How long handling pauses for a hot swap, and how soon a new Rust plugin serves.

Each swap copies in a build of the probe that has never been compiled, while one key's messages are
handled back to back at about 1 ms each. Times come from its own log, in whole milliseconds.
"""

import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from pathlib import Path

from harness import Call, Reprise, gaps, now_ms, probe_build, unique

from .rig import Rig
from .suite import Row, Suite, setting

SWAPS = setting("RUNS", 8)
SECONDS_BETWEEN_SWAPS = 1
MESSAGES = 100_000


def configure(reprise: Reprise, plugin: Path) -> None:
    seed = reprise.directory / "seed.jsonl"
    seed.write_text('{"key": "k"}\n' * MESSAGES)
    pipeline = {
        "topics": ["in"],
        "group": "swap",
        "handler": {"plugin": plugin, "handler": "sleep 1"},
    }
    broker = {"kind": "embedded", "seed": {"in": seed}}
    reprise.configure({"brokers": {"main": broker}, "pipelines": {"main": pipeline}})


def swap(reprise: Reprise) -> tuple[list[Call], dict[str, int]]:
    """Every call, and when each version was copied in."""
    plugin = reprise.directory / "plugin.wasm"
    plugin.write_bytes(probe_build("first"))
    configure(reprise, plugin)
    host, copied = reprise.start(), {}
    for _ in range(SWAPS):
        time.sleep(SECONDS_BETWEEN_SWAPS)
        version = unique("")[:8]
        plugin.write_bytes(probe_build(version))
        copied[version] = now_ms()
        host.wait_for_log(f"version={version}")
    return host.stop().calls(), copied


def row(what: str, milliseconds: list[int]) -> Row:
    return [what, f"{statistics.median(milliseconds):,.0f}", f"{max(milliseconds):,}"]


def measure(rig: Rig) -> Iterator[Row]:
    with closing(Reprise(rig.directory)) as reprise:
        calls, copied = swap(reprise)
    changes = [(old, new) for old, new in pairwise(calls) if old.version != new.version]
    loading = [(copied[new.version], new.time) for _, new in changes]
    quiet = [(start - SECONDS_BETWEEN_SWAPS * 1000, start) for start, _ in loading]

    def longest_gap(start: int, end: int) -> int:
        return max(gaps([call for call in calls if start <= call.time <= end]))

    yield row("From the copy to the first call", [end - start for start, end in loading])
    yield row("From the last old call to the first new one", [b.time - a.time for a, b in changes])
    yield row("Longest gap between calls while it loads", [longest_gap(*it) for it in loading])
    yield row("Longest gap in the second before the copy", [longest_gap(*it) for it in quiet])


SUITE = Suite(f"{SWAPS} swaps", ["Time", "Median, ms", "Worst, ms"], {"rust": measure})
