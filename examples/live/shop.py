#!/usr/bin/env python3
"""Runs pipelines.toml, and keeps a shop's orders and mishaps coming until it is stopped.

REPRISE names the binary, and REPRISE_GUESTS the directory of orders.wasm.
"""

import itertools
import json
import math
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

REPRISE = os.environ["REPRISE"]
STARTED = time.monotonic()
CARDS = {"good": 950, "busy": 42, "declined": 5, None: 3}
DEPOTS = 16
FILES = ("host.log", "billing.wasm", "pipelines.toml")
RANDOM = random.Random(1)


def during(start: int, end: int, *, every: int) -> bool:
    """Whether it is now between these seconds of a cycle."""
    return start <= (time.monotonic() - STARTED) % every < end


class Services(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path == "/warehouse":
            is_down = body["order"] % DEPOTS == 0 and during(10, 30, every=120)
        else:
            is_down = self.path == "/pager" and during(135, 170, every=240)
        self.send_response(503 if is_down else 200)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass


def order(id: int) -> str:
    [card] = RANDOM.choices(list(CARDS), list(CARDS.values()))
    value = {"id": id, "card": card, "cents": RANDOM.randrange(500, 20_000, 10)}
    [extra] = RANDOM.choices([{}, {"delay": "20"}, {"ttl": "0"}], [98, 1, 1])
    headers = {"shop": RANDOM.choice(["berlin", "lyon", "porto"]), **extra}
    key = f"customer-{RANDOM.randrange(10_000)}"
    return json.dumps({"key": key, "value": value, "headers": headers})


def orders_per_second() -> int:
    wave = 30 + 8 * math.sin((time.monotonic() - STARTED) / 7)
    return round(wave + (45 if during(35, 50, every=110) else 0))


def deploy(plugin: Path, build: int) -> None:
    """The same code with a custom section that numbers it, which makes it a new version."""
    section = b"\x05build" + build.to_bytes(4, "big")
    code = (Path(os.environ["REPRISE_GUESTS"]) / "orders.wasm").read_bytes()
    draft = plugin.with_suffix(".draft")
    draft.write_bytes(code + bytes([0, len(section)]) + section)
    draft.replace(plugin)


def address_of(listener: str, host: subprocess.Popen[bytes], log: Path) -> str:
    while not re.search(r"\bready\b", text := log.read_text()):
        if host.poll() is not None:
            sys.exit(text)
        time.sleep(0.1)
    return re.findall(rf"the {listener} is listening.*?address=\"?([^\s\"]+)", text)[0]


def trade(host: subprocess.Popen[bytes], log: Path, plugin: Path) -> None:
    broker = address_of("embedded broker", host, log)
    print(f"The console is at http://{address_of('admin side', host, log)}/")
    print(f"The embedded broker is at {broker}. The pipelines and the log are in {log.parent}.")
    print("Ctrl-C stops.", flush=True)
    ids = itertools.count(1)
    for second in itertools.count():
        if host.poll() is not None:
            sys.exit(log.read_text()[-2000:])
        if second % 180 == 30:
            deploy(plugin, second)
        lines = "\n".join(order(next(ids)) for _ in range(orders_per_second()))
        produce = [REPRISE, "produce", "orders", "--address", broker]
        subprocess.run(produce, input=lines.encode(), stdout=subprocess.DEVNULL, check=True)
        time.sleep(1 - time.monotonic() % 1)


def main() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit())
    services = ThreadingHTTPServer(("127.0.0.1", 0), Services)
    threading.Thread(target=services.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory(prefix="reprise-demo-") as files:
        log, plugin, config = (Path(files, name) for name in FILES)
        deploy(plugin, 0)
        pipelines = Path(__file__).with_name(config.name).read_text()
        config.write_text(pipelines.replace("shop.invalid", f"127.0.0.1:{services.server_port}"))
        with (
            log.open("w") as written,
            subprocess.Popen([REPRISE, "run", "-c", config], stderr=written) as host,
        ):
            try:
                trade(host, log, plugin)
            finally:
                host.terminate()


if __name__ == "__main__":
    main()
