"""./dev bench [SUITE [CASE...]]...

Runs each suite's cases, or those named, and prints a Markdown table for each suite.
A case that fails is reported in its row, and the exit status is then 1.
"""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import closing

from . import commands, compare, languages, latency, start, swap, waiting, watched, wide
from .rig import Rig
from .suite import Row, Suite, markdown

SUITES = {
    "kafka": compare.suite("kafka"),
    "pulsar": compare.suite("pulsar"),
    "latency": latency.SUITE,
    "start": start.START,
    "idle": start.IDLE,
    "swap": swap.SUITE,
    "commands": commands.SUITE,
    "languages": languages.SUITE,
    "waiting": waiting.SUITE,
    "watched": watched.SUITE,
    "wide": wide.SUITE,
}


def choose(arguments: list[str]) -> list[tuple[Suite, list[str]]]:
    if not arguments or arguments[0] not in SUITES:
        arguments = ["kafka", *arguments]
    chosen: list[tuple[Suite, list[str]]] = []
    for word in arguments:
        if word in SUITES:
            chosen.append((SUITES[word], []))
        elif word in chosen[-1][0].cases:
            chosen[-1][1].append(word)
        else:
            known = "\n".join(f"  {name}: {' '.join(it.cases)}" for name, it in SUITES.items())
            sys.exit(f"bench: `{word}` is no suite, and no case of its suite\n\n{__doc__}\n{known}")
    return [(suite, names or list(suite.cases)) for suite, names in chosen]


def measure(rig: Rig, suite: Suite, names: list[str], failed: list[str]) -> Iterator[Row]:
    for name in names:
        try:
            for row in suite.cases[name](rig):
                print(*row, sep="  ", file=sys.stderr)
                yield row
        except Exception as error:
            print(f"bench: {name} failed: {error}", file=sys.stderr)
            failed.append(name)
            yield [name, f"failed: {type(error).__name__}"]


def main(arguments: list[str]) -> None:
    chosen = choose(arguments)
    # The brokers have sessions of their own, so they must be stopped on the way out.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("bench: stopped"))
    failed: list[str] = []
    with closing(Rig()) as rig:
        for suite, names in chosen:
            rows = list(measure(rig, suite, names, failed))
            print(f"\n{suite.caption}; {os.cpu_count()} cores\n")
            print(markdown(suite.columns, rows), flush=True)
    if failed:
        sys.exit(f"bench: these failed: {', '.join(failed)}")


main(sys.argv[1:])
