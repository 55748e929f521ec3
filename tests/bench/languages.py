"""Each language's starter handler, beside the same logic on that language's Kafka client."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import unique
from harness.projects import build_project, new_project

from .process import Command, Cost, run_to_end
from .rig import Rig, drain, peer, reprise
from .suite import Row, Suite, rounded, setting

COUNT = setting("COUNT", 150_000)
LIMIT_S = setting("RACE_SECONDS", 10)
NATIVE = Path(__file__).with_name("native")
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "reprise/bench"


@dataclass
class Language:
    title: str
    # It takes COUNT divided by this.
    fewer: int
    client: str
    # These run in a copy of its directory under native/.
    build: str
    run: list[str]


LANGUAGES = {
    "c": Language(
        "C", 1, "librdkafka", "cc -O2 -o billing billing.c -lrdkafka -lcjson", ["./billing"]
    ),
    "go": Language("Go", 3, "franz-go", "go build -o billing .", ["./billing"]),
    "python": Language("Python", 6, "confluent-kafka", "true", [sys.executable, "billing.py"]),
    "javascript": Language("JavaScript", 12, "KafkaJS", "npm ci --silent", ["node", "billing.mjs"]),
}


def built(source: Path, build: Callable[[Path], object]) -> Path:
    """A copy of the directory in which `build` has run, kept until one of its files changes."""
    files = (it for it in sorted(source.rglob("*")) if it.is_file())
    digest = hashlib.sha256(b"".join(it.read_bytes() for it in files)).hexdigest()
    copy = CACHE / f"{source.name}-{digest[:12]}"
    if not (copy / "complete").exists():
        shutil.copytree(source, copy, dirs_exist_ok=True)
        build(copy)
        (copy / "complete").touch()
    return copy


def plugin_of(rig: Rig, language: str) -> Path:
    project = new_project(rig.directory / unique("projects-") / f"starter-{language}", language)
    return built(project, build_project) / "plugin.wasm"


def native(language: str) -> Command:
    build, run = LANGUAGES[language].build.split(), LANGUAGES[language].run
    directory = built(NATIVE / language, lambda it: subprocess.check_call(build, cwd=it))
    return ["env", "--chdir", directory, *run]


def row(language: str, consumer: str, usual: Cost, tenfold: Cost) -> Row:
    return [
        language,
        consumer,
        f"{tenfold.count:,}",
        rounded(tenfold.per_second),
        rounded(tenfold.cpu_ns_each / 1000),
        f"{tenfold.peak_mib:.0f}",
        f"{tenfold.cpu_ns_each / usual.cpu_ns_each:.2f}",
    ]


def measure(language: str, rig: Rig) -> Iterator[Row]:
    handler = {"handler": {"plugin": plugin_of(rig, language), "currency": "EUR"}}
    unread = handler | {"topics": ["orders"], "output": "invoices"}
    # Fills the cache of compiled code.
    run_to_end(reprise("check", "-c", rig.configure("kafka", [unread])), 1)

    def time(command: Command | None, count: int) -> Cost:
        with rig.orders("kafka", count) as source, rig.topic("kafka") as output:
            settings = handler | {"topics": [source.name], "output": output.name}
            process = peer(command, source, output) if command else rig.host("kafka", [settings])
            return drain(process, count, output.published, LIMIT_S)

    it = LANGUAGES[language]
    count = max(1, COUNT // it.fewer)
    for consumer, command in {"Reprise": None, it.client: native(language)}.items():
        yield row(it.title, consumer, time(command, count), time(command, 10 * count))


SUITE = Suite(
    "From launch to the last invoice. Growth is CPU each, over that with a tenth of the messages",
    ["Language", "Consumer", "Messages", "Messages/s", "CPU µs each", "Peak MiB", "Growth"],
    {language: partial(measure, language) for language in LANGUAGES},
)
