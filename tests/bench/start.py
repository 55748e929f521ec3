"""How soon a host serves, and what it takes while there is nothing to do."""

import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from harness import usage

from .process import Process
from .rig import Rig, reprise
from .suite import Row, Suite, setting
from .workloads import billing, transform

RUNS = setting("RUNS", 3)
SETTLE_SECONDS = 5
IDLE_SECONDS = 10
# Pipelines in the host, and their retry mode.
IDLERS = [(1, "memory"), (1, "topic"), (100, "memory")]


def time_start(kind: str, has_output: bool, rig: Rig) -> Iterator[Row]:
    """Each start finds one message waiting."""
    with rig.topic(kind) as source, rig.topic(kind) as output:
        settings = transform() | {"output": output.name} if has_output else billing("parse")
        file = rig.configure(kind, [settings | {"topics": [source.name]}])

        def start(number: int) -> list[float]:
            rig.fill(source, 1)
            with Process(reprise("run", "-c", file, "--log-level", "debug")) as host:
                ages = [host.wait_until_ready()]
                ages.append(host.wait_for(lambda: " handled " in host.log, "a call", pause=0.002))
                if has_output:
                    ages.append(host.wait_for(lambda: output.published() > number, "it", 0.01))
                host.stop()
            return ages

        # The first compiles the plugins and creates the dead-letter topic.
        _, *runs = map(start, range(1 + RUNS))
    medians = (statistics.median(ages) for ages in zip(*runs, strict=True))
    yield [kind.title(), "yes" if has_output else "no", *(f"{it:.2f}" for it in medians)]


def watch_idle(rig: Rig) -> Iterator[Row]:
    """The hosts run side by side. Each has handled a message, so its producers are connected."""
    kinds = [(kind, *it) for kind in ("kafka", "pulsar") for it in IDLERS]
    with ExitStack() as stack:
        hosts = []
        for kind, pipelines, mode in kinds:
            source, output = (stack.enter_context(rig.topic(kind)) for _ in range(2))
            rig.fill(source, 1)
            settings = transform() | {
                "topics": [source.name],
                "output": output.name,
                "retry_mode": mode,
                "recover": [{"plugin": "log"}],
            }
            host = stack.enter_context(rig.host(kind, [settings] * pipelines))
            host.wait_for(lambda: output.published() == pipelines, "its outputs")  # noqa: B023
            hosts.append(host)
        time.sleep(SETTLE_SECONDS)
        before = [usage.cpu_seconds(host.pid) for host in hosts]
        time.sleep(IDLE_SECONDS)
        used = [usage.cpu_seconds(host.pid) - it for host, it in zip(hosts, before, strict=True)]
        for (kind, pipelines, mode), host, cpu in zip(kinds, hosts, used, strict=True):
            memory, threads = usage.resident_mib(host.pid), usage.threads(host.pid)
            figures = [f"{100 * cpu / IDLE_SECONDS:.1f}", f"{memory:.0f}", str(threads)]
            yield [kind.title(), f"`{mode}`", str(pipelines), *figures]


START = Suite(
    f"Seconds from launch, with compiled code cached, median of {RUNS}",
    ["Broker", "Output", "Ready", "First message handled", "Its output stored"],
    {
        f"{kind}-{name}": partial(time_start, kind, has_output)
        for kind in ("kafka", "pulsar")
        for name, has_output in {"parse": False, "transform": True}.items()
    },
)
IDLE = Suite(
    f"{IDLE_SECONDS} s without a message, on 8 partitions",
    ["Broker", "Retry mode", "Pipelines", "% of a core", "MiB", "Threads"],
    {"all": watch_idle},
)
