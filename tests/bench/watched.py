"""What it costs a host to have /metrics read every second."""

import json
import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from harness import PATIENCE, fixed, free_port, probe, usage

from .orders import Shape
from .process import Cost, Process
from .rig import Rig, Settings, Topic, drain, reprise
from .suite import Row, Suite, rounded, setting
from .workloads import transform

COUNT = setting("COUNT", 1_000_000)
RUNS = setting("RUNS", 3)
IDLE_SECONDS = 15


class Scraper:
    def __init__(self) -> None:
        self.port = free_port()
        self.seconds: list[float] = []
        self.next_at = 0.0

    def listen_in(self, file: Path) -> None:
        file.write_text(f'{file.read_text()}\n[admin]\nlisten = "127.0.0.1:{self.port}"\n')

    def get(self, path: str) -> bytes:
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            connection.request("GET", path)
            return connection.getresponse().read()

    def scrape_if_due(self) -> None:
        began = time.monotonic()
        if began >= self.next_at:
            self.next_at = began + 1
            self.get("/metrics")
            self.seconds.append(time.monotonic() - began)

    def waiting(self) -> int:
        return int(json.loads(self.get("/api/status"))["pipelines"][0]["waiting"])

    def milliseconds(self) -> str:
        times = (statistics.median(self.seconds), max(self.seconds))
        return " / ".join(rounded(1000 * it) for it in times)


def start(rig: Rig, source: Topic, settings: Settings, scraper: Scraper | None) -> Process:
    file = rig.configure("kafka", [settings | {"topics": [source.name]}])
    if scraper:
        scraper.listen_in(file)
    return Process(reprise("run", "-c", file))


def time_draining(rig: Rig, source: Topic, scraper: Scraper | None) -> Cost:
    with rig.topic("kafka") as output:

        def progress() -> int:
            done = output.published()
            if scraper and done:
                scraper.scrape_if_due()
            return done

        host = start(rig, source, transform() | {"output": output.name}, scraper)
        return drain(host, COUNT, progress, PATIENCE)


def busy(rig: Rig) -> Iterator[Row]:
    scraper = Scraper()
    with rig.orders("kafka", COUNT) as source:
        runs = [[time_draining(rig, source, it) for it in (None, scraper)] for _ in range(RUNS)]
    without, scraped = (statistics.median(run[n].cpu_ns_each for run in runs) for n in (0, 1))
    costs = [rounded(without), rounded(scraped)]
    yield ["`transform`", "CPU ns a message", *costs, scraper.milliseconds()]


def waiting(rig: Rig) -> Iterator[Row]:
    scraper = Scraper()
    settings = {
        "handler": probe(handler="fail", quiet=True),
        "retry": fixed(3_600_000, retries=1),
        "breaker": False,
        "buffer": "2GiB",
    }
    with (
        rig.orders("kafka", COUNT, Shape(size=20, keys=None)) as source,
        start(rig, source, settings, scraper) as host,
    ):

        def share_of_core(scraped: bool) -> str:
            began, until = usage.cpu_seconds(host.pid), host.age + IDLE_SECONDS
            while host.age < until:
                if scraped:
                    scraper.scrape_if_due()
                time.sleep(0.1)
            return rounded(100 * (usage.cpu_seconds(host.pid) - began) / IDLE_SECONDS)

        host.wait_until_ready()
        host.wait_for(lambda: scraper.waiting() == COUNT, "all to wait", pause=1)
        # The first lets the last commit pass.
        shares = [share_of_core(scraped) for scraped in (False, False, True)][1:]
        yield [f"{COUNT:,} waiting in memory", "% of a core", *shares, scraper.milliseconds()]


SUITE = Suite(
    "/metrics is read every second",
    ["Host", "Cost in", "Unread", "Read", "Request, median / longest ms"],
    {"busy": busy, "held": waiting},
)
