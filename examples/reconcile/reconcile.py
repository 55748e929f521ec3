#!/usr/bin/env python3
"""Resolves the dead letters that were charged after all, and replays those that were not.

Other options, such as -c and --address, are passed on to `reprise dlt`.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from http import HTTPStatus

PIPELINE = "billing"
REPRISE = os.environ.get("REPRISE", "reprise")


def command_for(message_id: str) -> str | None:
    """None leaves the letter open, because the service cannot say yet."""
    url = f"{os.environ['PAYMENTS_URL']}/charges/{urllib.parse.quote(message_id, safe='')}"
    try:
        with urllib.request.urlopen(url, timeout=10):
            return "resolve"
    except OSError as error:
        if isinstance(error, urllib.error.HTTPError) and error.code == HTTPStatus.NOT_FOUND:
            return "replay"
        print(f"{message_id} stays open: {error}", file=sys.stderr)
        return None


def reconcile(options: list[str]) -> None:
    def dlt(command: str, *more: str, lines: bytes = b"") -> bytes:
        arguments = [REPRISE, "dlt", command, PIPELINE, *options, *more]
        return subprocess.run(arguments, input=lines, stdout=subprocess.PIPE, check=True).stdout

    chosen: dict[str, list[bytes]] = {"resolve": [], "replay": []}
    for line in dlt("show", "--json").splitlines():
        if command := command_for(json.loads(line)["id"]):
            chosen[command].append(line)
    for command, lines in chosen.items():
        if lines:
            print(dlt(command, "--file", "-", lines=b"\n".join(lines)).decode(), end="", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--every", type=float, metavar="SECONDS", help="go on, with this pause")
    own, options = parser.parse_known_args()
    if own.every is None:
        return reconcile(options)
    while True:
        try:
            reconcile(options)
        except subprocess.CalledProcessError as error:
            print(f"{error} The next round takes what is left.", file=sys.stderr)
        time.sleep(own.every)


if __name__ == "__main__":
    main()
