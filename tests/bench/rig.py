"""The brokers, topics and files that one run of the benchmarks shares."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec
from harness import Kafka, Pulsar, Server, toml, unique
from harness.pulsar import NAMESPACE

from .orders import USUAL, Shape
from .process import Command, Cost, Process, run_to_end

Settings = dict[str, Any]
PEER = Path(__file__).with_name("peer")
# Deleted topics would otherwise keep their gigabytes for a minute.
SERVER_SETTINGS = {"kafka": ["log.segment.delete.delay.ms=0"], "pulsar": []}
ROOMY = {"max.message.bytes": str(4 << 20)}


def reprise(*arguments: str | Path) -> Command:
    return [os.environ["REPRISE"], *arguments]


def bare(*arguments: str) -> Command:
    return [os.environ["REPRISE_BARE"], *arguments]


@dataclass
class Topic:
    broker: Kafka | Pulsar
    name: str
    partitions: int

    def published(self) -> int:
        if isinstance(self.broker, Pulsar):
            stats = "partitioned-stats?perPartition=false" if self.partitions > 1 else "stats"
            return int(self.broker.admin("GET", f"{NAMESPACE}/{self.name}/{stats}")["msgInCounter"])
        ends = {TopicPartition(self.name, it): OffsetSpec.latest() for it in range(self.partitions)}
        return sum(end.result().offset for end in self.broker.admin.list_offsets(ends).values())

    def delete(self) -> None:
        if isinstance(self.broker, Pulsar):
            path = f"{self.name}/partitions" if self.partitions > 1 else self.name
            self.broker.admin("DELETE", f"{NAMESPACE}/{path}?force=true")
        else:
            self.broker.delete(self.name)


class Rig:
    """A broker is started when it is first needed, unless BENCH_KAFKA or BENCH_PULSAR names one."""

    def __init__(self) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="reprise-bench-"))
        self.cleanup = ExitStack()
        self.cleanup.callback(shutil.rmtree, self.directory, ignore_errors=True)
        self.broker = cache(self._connect)
        self._usual_orders = cache(self._keep_usual_orders)

    def close(self) -> None:
        self.cleanup.close()

    def _connect(self, kind: str) -> Kafka | Pulsar:
        address = os.environ.get(f"BENCH_{kind.upper()}")
        if not address:
            server = Server(kind, self.directory / kind, *SERVER_SETTINGS[kind])
            self.cleanup.callback(server.kill)
            server.start()
            address = server.address
        broker = Kafka(address) if kind == "kafka" else Pulsar(address)
        self.cleanup.callback(broker.close)
        return broker

    @contextmanager
    def topic(self, kind: str, partitions: int = 8) -> Iterator[Topic]:
        broker = self.broker(kind)
        options = {"config": ROOMY} if kind == "kafka" else {}
        topic = Topic(broker, broker.create(partitions=partitions, **options), partitions)
        try:
            yield topic
        finally:
            topic.delete()

    @contextmanager
    def orders(self, kind: str, count: int, shape: Shape = USUAL) -> Iterator[Topic]:
        """A topic that holds so many. Those of the usual shape are kept for later cases."""
        if shape == USUAL:
            yield self._usual_orders(kind, count)
            return
        with self.topic(kind, shape.partitions) as topic:
            self.fill(topic, count, shape)
            yield topic

    def _keep_usual_orders(self, kind: str, count: int) -> Topic:
        topic = self.cleanup.enter_context(self.topic(kind))
        if kind == "pulsar":
            # Java's producer batches across keys, which `reprise produce` never does.
            names = {"BROKER": topic.broker.address, "SOURCE": topic.name}
            subprocess.run([PEER, "Load", str(count)], env=os.environ | names, check=True, stdout=2)
        else:
            self.fill(topic, count)
        return topic

    def fill(self, topic: Topic, count: int, shape: Shape = USUAL) -> None:
        lines = shape.write(self.directory / "orders.jsonl", count)
        packing = None if shape.compression == "none" else {"compression.type": shape.compression}
        file = self.configure(topic.broker.kind, [], properties=packing)
        run_to_end(reprise("produce", "-c", file, topic.name, lines), count)
        lines.unlink()

    def configure(self, kind: str, pipelines: list[Settings], **more: object) -> Path:
        """Writes a file in which each pipeline has a new group. `more` is for the broker."""
        broker = {"kind": kind, "address": self.broker(kind).address, **more}
        named = {f"p{n}": {"group": unique("g")} | it for n, it in enumerate(pipelines)}
        file = self.directory / f"{unique('pipelines-')}.toml"
        file.write_text(toml.dumps({"brokers": {"main": broker}, "pipelines": named}))
        return file

    def host(self, kind: str, pipelines: list[Settings]) -> Process:
        return Process(reprise("run", "-c", self.configure(kind, pipelines)))


def peer(command: Command, source: Topic, output: Topic) -> Process:
    """A consumer that is not Reprise, which is told its task as `race` tells it."""
    names = {"GROUP": unique("g"), "SOURCE": source.name, "OUTPUT": output.name}
    return Process(command, names | {"BROKER": source.broker.address})


def drain(consumer: Process, count: int, progress: Callable[[], int], limit_s: float) -> Cost:
    """Times a consumer until it has `count` results. At `limit_s` it counts those that it has."""
    done = 0

    def is_over() -> bool:
        nonlocal done
        done = progress()
        return done >= count or (done > 0 and consumer.age > limit_s)

    with consumer:
        consumer.wait_for(is_over, "a result")
        if done > count:
            raise consumer.failure(f"{count} messages gave {done} results")
        return consumer.cost(done)
