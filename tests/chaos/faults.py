"""Each fault says what it did. Those that may cost an assignment return once all is well again."""

import signal
import time
from contextlib import contextmanager

from harness import wait_for

from .hosts import SLOTS, now_us

# Seconds. A broker that starts on a busy machine takes long to catch up.
RECOVERY = 300


class Faults:
    def __init__(self, cluster, hosts, load, rng):
        self.cluster, self.hosts, self.load, self.rng = cluster, hosts, load, rng

    def deal(self, count):
        """From a deck that is shuffled again when it runs out, so ten faults are one of each."""
        deck = [self.kill, self.freeze, self.cut, self.restart_broker, self.move_leaders]
        deck += [self.join, self.leave, self.add_partitions, self.swap, self.fail_service]
        dealt = []
        while len(dealt) < count:
            dealt += self.rng.sample(deck, len(deck))
        return dealt[:count]

    def kill(self):
        slot, name = self._victim()
        self.hosts.kill(slot)
        return f"{name}, replaced by {self.hosts.start()}"

    def freeze(self):
        slot, name = self._victim()
        life = self.hosts.running[slot]
        with self._trouble([slot]):
            life.signal(signal.SIGSTOP)
            how_long = self._keep_away([slot])
            life.signal(signal.SIGCONT)
        return f"{name}, {how_long}"

    def cut(self):
        slot, name = self._victim()
        proxies, slots = self.cluster.links(slot)
        with self._trouble(slots):
            for proxy in proxies:
                proxy.close()
            how_long = self._keep_away(slots)
            for proxy in proxies:
                proxy.open()
        return f"{name if len(slots) == 1 else 'every host'}, {how_long}"

    def restart_broker(self):
        with self._trouble(range(SLOTS)), self.cluster.steady_load(self.load):
            return self.cluster.restart(self.rng)

    def move_leaders(self):
        with self._trouble(range(SLOTS)), self.cluster.steady_load(self.load):
            return self.cluster.move_leaders(self.rng)

    def join(self):
        return self.hosts.start()

    def leave(self):
        slot, name = self._victim()
        self.hosts.stop(slot)
        return name

    def add_partitions(self):
        for pipeline in self.cluster.pipelines:
            self.cluster.grow(pipeline.name, self.load.partitions + 1)
        self.load.partitions += 1
        return f"now {self.load.partitions}"

    def swap(self):
        self.hosts.swap()
        return "on every host"

    def fail_service(self):
        """It lasts into the next fault."""
        seconds = self.rng.randint(2, 6)
        self.load.outage_ends = now_us() + seconds * 1_000_000
        return f"for {seconds} s"

    def wait_until_well(self):
        def is_well():
            self.hosts.assert_running()
            return self.cluster.is_healthy() and self.cluster.members() == {len(self.hosts.running)}

        wait_for(is_well, "every host to be in every group", RECOVERY)

    def _victim(self):
        slot = self.rng.choice(sorted(self.hosts.running))
        return slot, self.hosts.name(slot)

    @contextmanager
    def _trouble(self, slots):
        with self.hosts.troubled(slots):
            yield
            self.wait_until_well()

    def _keep_away(self, slots):
        if self.rng.random() < 0.3:
            time.sleep(self.rng.uniform(0.1, 2))
            return "briefly"
        others = len(self.hosts.running.keys() - slots)
        wait_for(lambda: self.cluster.members() == {others}, "the host to be dropped", RECOVERY)
        # The others go on with its messages meanwhile.
        time.sleep(self.rng.uniform(0, 2))
        return "until the broker gave up on it"
