"""The processes under test, and what is known to have happened to each."""

import signal
import time
from contextlib import contextmanager
from dataclasses import dataclass, field

from harness import Host, Reprise, guest

# Three hosts run, and a fourth may join them.
FIRST_HOSTS, SLOTS = 3, 4


def now_us():
    return time.time_ns() // 1000


@dataclass
class Life:
    host: Host
    # When it was frozen or cut off, or its broker was troubled, until all was well again.
    troubles: list[range] = field(default_factory=list)
    # `crash` or `handover`, and when.
    end: tuple[str, int] | None = None

    def signal(self, number):
        self.host.process.send_signal(number)

    def log_from(self, offset):
        with self.host.log_file.open(errors="replace") as log:
            log.seek(offset)
            return log.read()


class Hosts:
    def __init__(self, cluster, directory, rng):
        self.cluster, self.reprise = cluster, Reprise(directory)
        self.lives, self.running = [], {}
        self.plugin, self.version = directory / "witness.wasm", 0
        self._write_plugin()
        # A call may last through a freeze.
        handler = {"plugin": self.plugin, "sandbox": {"timeout": "1h"}}
        tables = {it.name: it.table(handler, rng.random() < 0.5) for it in cluster.pipelines}
        self.reprise.configure({"brokers": cluster.tables(), "pipelines": tables})

    def close(self):
        self.reprise.close()

    def start(self):
        slot = min(set(range(SLOTS)) - set(self.running))
        env = {"ADDRESS": self.cluster.address(slot)}
        host = self.reprise.start("--log-format", "json", env=env)
        self.running[slot] = Life(host)
        self.lives.append(self.running[slot])
        return self.name(slot)

    def name(self, slot):
        return f"host {self.lives.index(self.running[slot])}"

    def stop(self, slot):
        life = self.running.pop(slot)
        life.host.stop()
        life.end = "handover", now_us()

    def kill(self, slot):
        life = self.running.pop(slot)
        life.signal(signal.SIGKILL)
        life.end = "crash", now_us()
        life.host.wait()

    def assert_running(self):
        for slot, life in self.running.items():
            assert life.host.process.poll() is None, f"{self.name(slot)} has ended by itself"

    @contextmanager
    def troubled(self, slots):
        began = now_us()
        yield
        for slot in self.running.keys() & slots:
            self.running[slot].troubles.append(range(began, now_us()))

    def swap(self):
        sizes = [(life, life.host.log_file.stat().st_size) for life in self.running.values()]
        self.version ^= 1
        self._write_plugin()
        for life, size in sizes:

            def has_swapped(life=life, size=size):
                return life.log_from(size).count('"swapped"') >= len(self.cluster.pipelines)

            life.host.wait_for(has_swapped, "the swap")

    def _write_plugin(self):
        """A custom section, whose name is the version, changes the digest and nothing else."""
        draft = self.plugin.with_suffix(".draft")
        draft.write_bytes(guest("witness").read_bytes() + b"\0\2\1%d" % self.version)
        draft.replace(self.plugin)
