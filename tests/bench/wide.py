"""Drains a backlog in many shapes and through many features, each beside a baseline."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, partial

from harness import fixed, free_port, probe

from .orders import USUAL, Shape
from .process import Cost, Process
from .rig import Rig, Settings, Topic, bare, drain, peer
from .suite import Row, Suite, rounded, setting
from .workloads import billing, forward, transform

COUNT = setting("COUNT", 150_000)
LIMIT_S = setting("RACE_SECONDS", 10)
BARE = "bare"


@dataclass(frozen=True)
class Case:
    settings: Callable[[], Settings] = forward
    # BARE, which is an rdkafka loop on the same topic, or another case.
    baseline: str | None = BARE
    broker: str = "kafka"
    shape: Shape = USUAL
    # It takes COUNT divided by this, because its messages are large or slow.
    fewer: int = 1
    # Each reads all of a topic that holds its share of the messages.
    pipelines: int = 1
    # The handler posts each message to a local server, and publishes the reply.
    posts: bool = False


def filtered(**plugin: object) -> Settings:
    return transform() | {"filters": [plugin]}


def retrying(mode: str) -> Settings:
    return billing("failures") | {"retry_mode": mode, "retry": fixed(100, retries=2)}


def always_failing() -> Settings:
    return transform() | {"retry": fixed(1, retries=2), "breaker": False}


def computing() -> Settings:
    return {"handler": probe(handler="busy 1", quiet=True)}


MANY_HEADERS = tuple((f"header-{n}", f"value-{n:010}") for n in range(20))
CASES = {
    "forward": Case(),
    "20-bytes": Case(shape=Shape(size=20)),
    "10-kib": Case(shape=Shape(size=10 << 10), fewer=40),
    "1-mib": Case(shape=Shape(size=1 << 20), fewer=4000),
    "20-headers": Case(shape=Shape(headers=MANY_HEADERS), fewer=4),
    "lz4": Case(shape=Shape(compression="lz4")),
    "zstd": Case(shape=Shape(compression="zstd")),
    "gzip": Case(shape=Shape(compression="gzip"), fewer=4),
    "no-keys": Case(shape=Shape(keys=0)),
    "hot-key": Case(shape=Shape(keys=1)),
    "distinct-keys": Case(shape=Shape(keys=None)),
    "1-partition": Case(shape=Shape(partitions=1)),
    "500-partitions": Case(shape=Shape(partitions=500)),
    "transform": Case(transform),
    "100-pipelines": Case(transform, "transform", pipelines=100),
    "ttl": Case(partial(filtered, plugin="ttl", default="1d"), "transform"),
    "delay": Case(partial(filtered, plugin="delay", by="1ms"), "transform"),
    "all-malformed": Case(transform, "forward", shape=Shape(size=20), fewer=5),
    "all-failing": Case(always_failing, "forward", shape=Shape(items=0), fewer=5),
    "memory": Case(partial(retrying, "memory"), "transform"),
    "redeliver": Case(partial(retrying, "redeliver"), "transform", fewer=50),
    "topic": Case(partial(retrying, "topic"), "transform"),
    "http": Case(fewer=20, posts=True),
    "every-core": Case(computing, None, shape=Shape(partitions=1), fewer=200),
}
ON_PULSAR = Case(transform, "pulsar-transform", "pulsar", fewer=3)
CASES |= {
    "pulsar-transform": replace(ON_PULSAR, baseline="transform"),
    "pulsar-forward": replace(ON_PULSAR, settings=forward),
    "pulsar-memory": replace(ON_PULSAR, settings=partial(retrying, "memory")),
    "pulsar-redeliver": replace(ON_PULSAR, settings=partial(retrying, "redeliver")),
    "pulsar-topic": replace(ON_PULSAR, settings=partial(retrying, "topic")),
}


def time_reprise(rig: Rig, case: Case, source: Topic, count: int, url: str | None) -> Cost:
    with rig.topic(case.broker) as output, rig.topic(case.broker) as dead:
        settings = case.settings() | {
            "topics": [source.name],
            "output": output.name,
            "recover": [{"plugin": "dead-letter", "topic": dead.name}],
        }
        if url:
            settings["handler"] = {"plugin": "http", "url": url}
        host = rig.host(case.broker, [settings] * case.pipelines)
        return drain(host, count, lambda: output.published() + dead.published(), LIMIT_S)


def time_bare(rig: Rig, source: Topic, count: int, url: str | None) -> Cost:
    with rig.topic("kafka") as output:
        loop = peer(bare("post", url) if url else bare("forward"), source, output)
        return drain(loop, count, output.published, LIMIT_S)


@cache
def costs(rig: Rig, name: str) -> tuple[Cost, Cost, Cost | None]:
    """At the usual size, at ten times that, and the baseline's at ten times."""
    case, url = CASES[name], None
    share = max(1, COUNT // case.fewer // case.pipelines)
    count = share * case.pipelines
    baseline = costs(rig, case.baseline)[1] if case.baseline in CASES else None
    with ExitStack() as stack:
        if case.posts:
            address = f"127.0.0.1:{free_port()}"
            stack.enter_context(Process(bare("serve", address))).wait_until_ready()
            url = f"http://{address}/"
        with rig.orders(case.broker, share, case.shape) as source:
            usual = time_reprise(rig, case, source, count, url)
        with rig.orders(case.broker, 10 * share, case.shape) as source:
            tenfold = time_reprise(rig, case, source, 10 * count, url)
            if case.baseline == BARE:
                baseline = time_bare(rig, source, 10 * count, url)
    return usual, tenfold, baseline


def measure(name: str, rig: Rig) -> Iterator[Row]:
    usual, tenfold, baseline = costs(rig, name)
    row = [
        f"`{name}`",
        f"{tenfold.count:,}",
        rounded(tenfold.per_second),
        rounded(tenfold.cpu_ns_each),
        f"{tenfold.cpu_seconds / tenfold.seconds:.1f}",
        f"{tenfold.peak_mib:.0f}",
        f"{tenfold.cpu_ns_each / usual.cpu_ns_each:.2f}",
    ]
    if baseline:
        against = CASES[name].baseline
        row += [
            "bare loop" if against == BARE else f"`{against}`",
            f"{tenfold.per_second / baseline.per_second:.2f}",
            f"{tenfold.cpu_ns_each / baseline.cpu_ns_each:.2f}",
        ]
    yield row


SUITE = Suite(
    "From launch to the last result. Growth is CPU each, over that with a tenth of the messages",
    ["Case", "Messages", "Messages/s", "CPU ns each", "Cores", "Peak MiB", "Growth"]
    + ["Baseline", "Rate / its", "CPU / its"],
    {name: partial(measure, name) for name in CASES},
)
