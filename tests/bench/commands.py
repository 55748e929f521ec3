"""The commands other than `run`, on a small input, a large one, and ten times that."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness import toml

from .orders import USUAL
from .process import Command, Cost, run_to_end
from .rig import Rig, reprise
from .suite import Row, Suite, rounded, setting
from .workloads import transform

COUNT = setting("COUNT", 150_000)
# Reprise's cost, and kcat's where it can do the same.
Costs = tuple[Cost, Cost | None]


def kcat(rig: Rig, topic: str, *arguments: str | Path) -> Command:
    return ["kcat", "-b", rig.broker("kafka").address, "-t", topic, *arguments]


def produce(kind: str, rig: Rig, count: int) -> Costs:
    """kcat sends each line as it is, where Reprise parses it."""
    lines = USUAL.write(rig.directory / "input.jsonl", count)

    def time(command: Callable[[str], Command]) -> Cost:
        with rig.topic(kind) as topic:
            cost = run_to_end(command(topic.name), count)
            if topic.published() != count:
                raise RuntimeError(f"{count} lines gave {topic.published()} messages")
            return cost

    ours = time(lambda it: reprise("produce", it, lines, "--address", rig.broker(kind).address))
    if kind != "kafka":
        return ours, None
    return ours, time(lambda it: kcat(rig, it, "-P", "-X", "enable.idempotence=true", "-l", lines))


def tail(kind: str, rig: Rig, count: int) -> Costs:
    def time(command: Command) -> Cost:
        output = rig.directory / "output.jsonl"
        cost = run_to_end(command, count, output)
        with output.open("rb") as lines:
            if (printed := sum(1 for _ in lines)) != count:
                raise RuntimeError(f"{count} messages gave {printed} lines")
        return cost

    with rig.orders(kind, count) as topic:
        ours = time(reprise("tail", topic.name, "--address", topic.broker.address))
        return ours, time(kcat(rig, topic.name, "-C", "-e", "-J")) if kind == "kafka" else None


def configure(rig: Rig, pipelines: int) -> Path:
    settings = transform() | {"topics": ["orders"], "output": "invoices"}
    named = {f"p{n}": settings | {"group": f"g{n}"} for n in range(pipelines)}
    file = rig.directory / "offline.toml"
    file.write_text(toml.dumps({"brokers": {"main": {"kind": "embedded"}}, "pipelines": named}))
    return file


def check(rig: Rig, count: int) -> Costs:
    return run_to_end(reprise("check", "-c", configure(rig, count)), count), None


def rehearse(rig: Rig, cases: int, messages: int) -> Costs:
    message = {"key": "k", "value": json.loads(USUAL.sample()), "expect": {"attempts": 1}}
    listed = [{"name": f"case {n}", "messages": [message] * messages} for n in range(cases)]
    file = rig.directory / "test.toml"
    file.write_text(toml.dumps({"cases": listed}))
    return run_to_end(reprise("test", file, "-c", configure(rig, 1)), cases * messages), None


def measure(
    name: str, unit: str, large: int, run: Callable[[Rig, int], Costs], rig: Rig
) -> Iterator[Row]:
    run(rig, 1)  # Fills the cache of compiled code.
    for count in (1, large, 10 * large):
        ours, theirs = run(rig, count)
        row = [f"`{name}`", unit, f"{count:,}", f"{ours.seconds:.2f}"]
        row += [rounded(ours.cpu_ns_each / 1000), f"{ours.peak_mib:.0f}"]
        yield row + (
            [f"{theirs.seconds:.2f}", rounded(theirs.cpu_ns_each / 1000)] if theirs else []
        )


CASES: dict[str, tuple[str, int, Callable[[Rig, int], Costs]]] = {
    "produce": ("messages", COUNT, partial(produce, "kafka")),
    "tail": ("messages", COUNT, partial(tail, "kafka")),
    "pulsar-produce": ("messages", COUNT // 3, partial(produce, "pulsar")),
    "pulsar-tail": ("messages", COUNT // 3, partial(tail, "pulsar")),
    "check": ("pipelines", 100, check),
    "test-cases": ("cases", 100, lambda rig, count: rehearse(rig, count, 1)),
    "test-messages": ("messages", 200, lambda rig, count: rehearse(rig, 1, count)),
}
SUITE = Suite(
    "From launch to exit",
    ["Case", "Input", "Count", "Seconds", "CPU µs each", "Peak MiB", "kcat's s", "kcat's µs"],
    {name: partial(measure, name, *case) for name, case in CASES.items()},
)
