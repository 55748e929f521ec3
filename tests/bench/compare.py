"""Races Reprise against its Java peers."""

import json
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from subprocess import PIPE

from .rig import PEER, Rig
from .suite import Row, Suite, rounded, setting

HERE = Path(__file__).resolve().parent
PEERS = {
    "kafka": {
        "parse": "SpringBatch",
        "transform": "SpringBatch",
        "failures": "SpringRetry",
        "slow": "SpringRetry",
    },
    "pulsar": dict.fromkeys(["parse", "transform", "failures", "slow"], "PulsarJava"),
}
NAMES = {
    "SpringBatch": "Spring's batch listener",
    "SpringRetry": "Spring's record listener",
    "PulsarJava": "Java client",
}
COUNTS = {"kafka": setting("COUNT", 10_000_000), "pulsar": setting("COUNT", 5_000_000)}
RUNS = setting("RUNS", 3)
COLUMNS = {
    "per_second": "Messages/s",
    "cpu_ns_each": "CPU ns each",
    "peak_mib": "Peak MiB",
    "done": "Done",
}

Figures = dict[str, float]


def newest_java() -> str:
    def version(release: Path) -> list[int]:
        found = re.search(r'^JAVA_VERSION="([\d.]+)', release.read_text(), re.MULTILINE)
        return [int(part) for part in found[1].split(".")] if found else []

    newest = max(Path("/usr/lib/jvm").glob("*/release"), key=version, default=None)
    return str(newest.parent / "bin/java") if newest else "java"


JAVA = os.environ.get("JAVA") or newest_java()


def race(rig: Rig, kind: str, workload: str, command: list[str]) -> Figures:
    """The consumer's log is shown only if the race fails."""
    arguments = [rig.broker(kind).address, workload, str(COUNTS[kind]), *command]
    env = os.environ | {"JAVA": JAVA, "TMPDIR": str(rig.directory)}
    with subprocess.Popen(
        [sys.executable, HERE / "race", *arguments], env=env, stdout=PIPE, stderr=PIPE, text=True
    ) as process:
        try:
            printed, log = process.communicate()
        finally:
            # Killed, it would leave its consumer running.
            process.terminate()
    if process.returncode != 0:
        raise RuntimeError(log[-4000:])
    figures: Figures = json.loads(printed)
    return figures


def measure(kind: str, workload: str, rig: Rig) -> Iterator[Row]:
    """The two take turns, so that a change in the machine's load falls on both."""
    peer = PEERS[kind][workload]
    commands = {"Reprise": [str(HERE / "reprise")], NAMES[peer]: [str(PEER), peer]}
    results: dict[str, list[Figures]] = {name: [] for name in commands}
    for _ in range(RUNS):
        for name, command in commands.items():
            results[name].append(race(rig, kind, workload, command))
            print(name, json.dumps(results[name][-1]), file=sys.stderr)
    for name, runs in results.items():
        medians = (statistics.median(run[column] for run in runs) for column in COLUMNS)
        yield [kind.title(), f"`{workload}`", name, *map(rounded, medians)]


def suite(kind: str) -> Suite:
    return Suite(
        f"{COUNTS[kind]:,} messages, median of {RUNS}, {JAVA}",
        ["Broker", "Workload", "Consumer", *COLUMNS.values()],
        {workload: partial(measure, kind, workload) for workload in PEERS[kind]},
    )
