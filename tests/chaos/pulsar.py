"""One Pulsar broker, and a proxy between it and the hosts."""

from contextlib import closing

import pulsar
from harness import PATIENCE, Proxy, Pulsar, Server, free_port
from harness.pulsar import NAMESPACE

from .hosts import SLOTS, now_us
from .pipelines import RUNGS, Pipeline
from .recording import Record

SETTINGS = [
    # Keeps what has been acknowledged, to be read afterwards.
    "defaultRetentionTimeInMinutes=-1",
    "defaultRetentionSizeInMB=-1",
    # Drops a frozen host within ten seconds.
    "keepAliveIntervalSeconds=5",
]


class PulsarCluster:
    pipelines = [
        Pipeline("pulsar", "memory", rules="in-line stay"),
        Pipeline("pulsar", "redeliver", rules="out-of-line stay"),
        Pipeline("pulsar", "topic", rules="on-copy travel"),
    ]

    def __init__(self, directory, cleanup):
        port = free_port(2)
        self.proxy = Proxy(port)
        listeners = (
            f"advertisedListeners=proxied:{self.address(0)},direct:pulsar://127.0.0.1:{port}"
        )
        settings = *SETTINGS, listeners, "internalListenerName=proxied"
        self.server = Server("pulsar", directory / "broker", *settings, port=port)
        cleanup.callback(self.server.kill)
        self.server.start()
        self.client = cleanup.enter_context(closing(Pulsar(self.server.address)))
        logger = pulsar.ConsoleLogger(pulsar.LoggerLevel.Error)
        self.direct = pulsar.Client(self.server.address, listener_name="direct", logger=logger)
        cleanup.callback(self.direct.close)
        self.producers = {}
        self.seen_commits = []

    def tables(self):
        return {"pulsar": {"kind": "pulsar", "address": "${ADDRESS}"}}

    def address(self, slot):
        return f"pulsar://127.0.0.1:{self.proxy.port}"

    def links(self, slot):
        """A broker gives every client the same address, so all the hosts are cut off together."""
        return [self.proxy], range(SLOTS)

    def send(self, topic, partition, key, value):
        if (topic, partition) not in self.producers:
            self.producers[topic, partition] = self.direct.create_producer(
                f"{topic}-partition-{partition}",
                batching_enabled=True,
                batching_type=pulsar.BatchingType.KeyBased,
                batching_max_publish_delay_ms=50,
                block_if_queue_full=True,
                send_timeout_millis=0,
            )
        self.producers[topic, partition].send_async(value.encode(), ignore, partition_key=key)

    def flush(self):
        while self.producers:
            with closing(self.producers.popitem()[1]) as producer:
                producer.flush()

    def grow(self, topic, partitions):
        self.client.grow(topic, partitions)

    def steady_load(self, load):
        """For a broker's fault, through which the load's producers would send messages twice."""
        return load.paused()

    def restart(self, rng):
        self.server.stop()
        self.server.start()
        return "stop"

    def is_healthy(self):
        return True

    def move_leaders(self, rng):
        """With one broker, a topic is unloaded and then loaded again."""
        for it in self.pipelines:
            for topic in it.output, *self._topics_read(it):
                self.client.unload(topic)
        return "unload every topic"

    def _topics_read(self, it):
        rungs = RUNGS if it.mode == "topic" else ()
        return [*(self.client.retry_topic(it.name, it.name, rung) for rung in rungs), it.name]

    def members(self):
        """The numbers of consumers that the subscriptions have."""
        return {
            len(subscription["consumers"])
            for it in self.pipelines
            for topic in self._topics_read(it)
            for subscription in self.client.subscriptions(topic, it.name)
        }

    def watch_commits(self):
        """Pulsar keeps no history of acknowledgements, so this notes how far they have got."""
        for it in self.pipelines:
            for topic in self._topics_read(it):
                for partition, name in enumerate(self.client.partitions(topic)):
                    stats = self.client.admin("GET", f"{NAMESPACE}/{name}/internalStats")
                    if cursor := stats and stats["cursors"].get(it.name):
                        ledger, entry = map(int, cursor["markDeletePosition"].split(":"))
                        end = position(ledger, entry + 1, 0)
                        self.seen_commits.append((topic, partition, end, now_us()))

    def commits(self):
        return self.seen_commits

    def records(self, topic):
        for partition, name in enumerate(self.client.partitions(topic)):
            start = pulsar.MessageId.earliest
            with closing(
                self.direct.create_reader(name, start, receiver_queue_size=50_000)
            ) as reader:
                time = 0
                while reader.has_message_available():
                    it = reader.read_next(PATIENCE * 1000)
                    id, key = it.message_id(), it.partition_key().encode() or None
                    at = position(id.ledger_id(), id.entry_id(), max(id.batch_index(), 0))
                    # The sender sets the time, so an entry can be older than the one before it.
                    time = max(time, it.publish_timestamp() * 1000 + 999)
                    yield Record(partition, at, time, key, it.data(), it)

    def attempts_of(self, copy):
        return int(copy.native.properties()["reprise-retry-attempts"])


def position(ledger, entry, index):
    return (ledger << 40) + (entry << 16) + index


def ignore(*_):
    """The topic is read back afterwards, which shows what was not stored."""
