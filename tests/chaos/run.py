"""One run: start, load, faults, calm, stop, record."""

import random
import shutil
import time
from contextlib import ExitStack, closing

from harness import wait_for

from .faults import RECOVERY, Faults
from .hosts import FIRST_HOSTS, Hosts
from .load import Load
from .pipelines import FIRST_PARTITIONS
from .recording import record, retry_topics

# A first guess, for pacing the load.
SECONDS_PER_FAULT = 6


def run(cluster_type, directory, seed, messages, faults):
    """Returns the path of each pipeline's recording."""
    rng = random.Random(seed)
    with ExitStack() as cleanup:
        cleanup.callback(remove_data, directory)
        cluster = cluster_type(directory, cleanup)
        for pipeline in cluster.pipelines:
            cluster.client.create(pipeline.name, FIRST_PARTITIONS)
            cluster.client.create(pipeline.output, 2)
        hosts = cleanup.enter_context(closing(Hosts(cluster, directory, rng)))
        for _ in range(FIRST_HOSTS):
            hosts.start()
        load = cleanup.enter_context(closing(Load(cluster, random.Random(rng.random()), messages)))
        inject(Faults(cluster, hosts, load, rng), faults)
        load.finish()
        try:
            wait_until_settled(cluster, hosts)
        except AssertionError as error:
            # The checker will name a message that is left.
            print(error)
        for slot in list(hosts.running):
            hosts.stop(slot)
        cluster.watch_commits()
        return record(cluster, hosts.lives, load.each, directory)


def inject(faults, count):
    faults.wait_until_well()
    began = time.monotonic()
    for done, fault in enumerate(faults.deal(count)):
        pace = (time.monotonic() - began + 3 * SECONDS_PER_FAULT) / (done + 3)
        faults.load.spread_over(pace * (count - done))
        time.sleep(faults.rng.uniform(0.2, 2))
        faults.hosts.assert_running()
        faults.cluster.watch_commits()
        print(f"{time.strftime('%T')} {done + 1:3} {fault.__name__}", end=": ", flush=True)
        print(fault(), flush=True)


def wait_until_settled(cluster, hosts):
    """Twice in a row, because a copy may move between topics while they are being looked at."""
    read = [
        (topic, it.name)
        for it in cluster.pipelines
        for topic in (it.name, *retry_topics(cluster, it))
    ]

    def is_settled():
        hosts.assert_running()
        time.sleep(1)
        return not any(cluster.client.lag(*it) for it in read * 2)

    wait_for(is_settled, "everything to be settled", RECOVERY)


def remove_data(directory):
    """The brokers' own logs stay."""
    for data in [*directory.glob("*/data"), *directory.glob("*/bookkeeper")]:
        shutil.rmtree(data)
