"""A thread that sends numbered messages to every pipeline, with scripts for the witness."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import accumulate

from .hosts import now_us
from .pipelines import FIRST_PARTITIONS, RETRIES

KEYS_PER_PARTITION = 500
KEYLESS_SHARE = 0.05
# Seconds. Bursts make for fewer requests, each of which crosses a proxy.
TICK = 0.3
# How many messages in 10,000 have each script.
SCRIPTS = {
    " fail 1 0": 60,
    f" fail {RETRIES} 0": 20,
    f" fail {RETRIES + 1} 0": 20,
    " fail 1 1500": 20,
    " fail 1 6000": 4,
    " permanent": 20,
    " slow 20": 2,
}
# Where a failure stalls its partition, so many would leave no time for the rest.
STALLING_RARITY = 10


class Load:
    def __init__(self, cluster, rng, messages):
        self.cluster, self.rng = cluster, rng
        self.each = -(-messages // len(cluster.pipelines))
        self.partitions = FIRST_PARTITIONS
        self.outage_ends = 0
        # For each pipeline: so far, and a second.
        self.sent, self.rate = 0, 0.0
        self.turn, self.stopping = threading.Lock(), threading.Event()
        self.sending = ThreadPoolExecutor().submit(self._send_at_rate)

    def close(self):
        self.stopping.set()

    def spread_over(self, seconds):
        self.rate = (self.each - self.sent) / seconds

    @contextmanager
    def paused(self):
        with self.turn:
            self.cluster.flush()
            yield

    def finish(self):
        self.close()
        self.sending.result()
        self._send(self.each - self.sent)
        self.cluster.flush()

    def _send_at_rate(self):
        last = time.monotonic()
        while not self.stopping.wait(TICK):
            with self.turn:
                seconds, last = min(time.monotonic() - last, 3), time.monotonic()
                self._send(min(round(self.rate * seconds), self.each - self.sent))

    def _send(self, count):
        """Keys come in short runs, so that a batch holds several messages of one."""
        rng, partitions, send = self.rng, self.partitions, self.cluster.send
        usual = f" outage {self.outage_ends}" if now_us() < self.outage_ends else ""
        for pipeline in self.cluster.pipelines:
            plain = 10_000 * (STALLING_RARITY if pipeline.stalls else 1) - sum(SCRIPTS.values())
            weights = list(accumulate([plain, *SCRIPTS.values()]))
            scripts = rng.choices([usual, *SCRIPTS], cum_weights=weights, k=count)
            topic, key = pipeline.name, None
            for id, script in enumerate(scripts, self.sent):
                if key is None or rng.random() < 0.3:
                    number = rng.randrange(partitions * KEYS_PER_PARTITION)
                    partition = number // KEYS_PER_PARTITION
                    key = None if rng.random() < KEYLESS_SHARE else str(number)
                send(topic, partition, key, f"{id}{script}")
        self.sent += count
