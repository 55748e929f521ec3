"""The time from publishing an order to reading its result, at 1,000 messages a second."""

import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import closing

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from harness import PATIENCE

from .orders import USUAL
from .process import Process
from .rig import Rig, Topic, bare, peer
from .suite import Row, Suite, setting
from .workloads import transform

RATE = 1000
COUNT = setting("COUNT", 7 * RATE)
RUNS = setting("RUNS", 3)
WARM_UP = RATE
PERCENTILES = {"p50": 500, "p99": 990, "p99.9": 999}


def send(producer: Producer, topic: str, sent: list[float]) -> None:
    """Each message's key is its number."""
    value, began = USUAL.sample(), time.monotonic()
    for number in range(WARM_UP + COUNT):
        time.sleep(max(0, began + number / RATE - time.monotonic()))
        sent.append(time.monotonic())
        producer.produce(topic, value, str(number), headers=dict(USUAL.headers))
    producer.flush(PATIENCE)


def delays_ms(process: Process, source: Topic, output: Topic) -> list[float]:
    prompt = {"bootstrap.servers": source.broker.address, "socket.nagle.disable": True}
    producer = Producer(prompt | {"linger.ms": 0, "delivery.report.only.error": True})
    sent: list[float] = []
    delays: list[float] = []
    with process, closing(Consumer(prompt | {"group.id": "latency"})) as reader:
        partitions = range(output.partitions)
        reader.assign([TopicPartition(output.name, it, OFFSET_BEGINNING) for it in partitions])

        def read() -> bytes:
            result = reader.poll(PATIENCE)
            if result is None or result.error():
                raise process.failure("a result did not come")
            return result.key() or b""

        producer.produce(source.name, USUAL.sample(), "is it running?")
        read()
        sender = threading.Thread(target=send, args=(producer, source.name, sent), daemon=True)
        sender.start()
        for _ in range(WARM_UP + COUNT):
            number = int(read())
            if number >= WARM_UP:
                delays.append((time.monotonic() - sent[number]) * 1000)
        sender.join()
    return delays


def measure(rig: Rig) -> Iterator[Row]:
    """The two take turns, so that a change in the machine's load falls on both."""

    def host(source: Topic, output: Topic) -> Process:
        return rig.host("kafka", [transform() | {"topics": [source.name], "output": output.name}])

    def loop(source: Topic, output: Topic) -> Process:
        return peer(bare("forward"), source, output)

    consumers = {"Reprise": host, "bare loop": loop}
    runs: dict[str, list[list[float]]] = {name: [] for name in consumers}
    for _ in range(RUNS):
        for name, start in consumers.items():
            with rig.topic("kafka") as source, rig.topic("kafka") as output:
                delays = delays_ms(start(source, output), source, output)
            cuts = statistics.quantiles(delays, n=1000, method="inclusive")
            runs[name].append([cuts[it - 1] for it in PERCENTILES.values()])
    rows = {name: list(map(statistics.median, zip(*it, strict=True))) for name, it in runs.items()}
    rows["Reprise adds"] = [ours - theirs for ours, theirs in zip(*rows.values(), strict=True)]
    for name, figures in rows.items():
        yield [name, *(f"{it:.2f}" for it in figures)]


SUITE = Suite(
    f"Kafka, {RATE:,} messages/s, {COUNT:,} messages, median of {RUNS}",
    ["Consumer", *(f"{name}, ms" for name in PERCENTILES)],
    {"transform": measure},
)
