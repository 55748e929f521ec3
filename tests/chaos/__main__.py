"""./dev chaos. README.md says what it does."""

import argparse
import faulthandler
import os
import random
import shutil
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

from .kafka import KafkaCluster
from .pulsar import PulsarCluster
from .recording import judge
from .run import run

CLUSTERS = {"kafka": KafkaCluster, "pulsar": PulsarCluster}
# Brokers that start quickly and stay small matter more here than fast ones.
JAVA_OPTIONS = "-Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1"


def arguments():
    parser = argparse.ArgumentParser(prog="./dev chaos", description=sys.modules["chaos"].__doc__)
    parser.add_argument("broker", nargs="?", choices=CLUSTERS, help="default: each in turn")
    parser.add_argument("--messages", type=int, default=30_000, help="for each broker")
    parser.add_argument("--faults", type=int, default=10, help="for each broker")
    parser.add_argument("--seed", type=int, default=random.randrange(1_000_000))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep logs and recordings there")
    return parser.parse_args()


def report(recordings):
    """True if every pipeline kept its promises."""
    total, passed = Counter(), True
    for recording in recordings:
        summary, violation = judge(recording)
        print(f"{recording.stem:20}", violation or describe(summary))
        total.update(summary)
        passed &= not violation
    if passed:
        print(f"{'passed':20}", describe(total))
    return passed


def describe(summary):
    return ", ".join(f"{count:,} {name}" for name, count in summary.items())


def main():
    options = arguments()
    faulthandler.enable()
    os.environ.setdefault("BROKER_JAVA_OPTIONS", JAVA_OPTIONS)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    directory = (options.keep or Path(tempfile.mkdtemp(prefix="reprise-chaos-"))).resolve()
    print(f"seed {options.seed}; logs and recordings are in {directory}", flush=True)
    recordings = []
    for name in [options.broker] if options.broker else CLUSTERS:
        (directory / name).mkdir(parents=True)
        recordings += run(
            CLUSTERS[name], directory / name, options.seed, options.messages, options.faults
        )
    if not report(recordings):
        sys.exit(1)
    if not options.keep:
        shutil.rmtree(directory)


main()
