"""Three Kafka nodes that replicate everything, and a proxy between each of them and each host."""

import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    ConsumerGroupState,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient
from harness import PATIENCE, Kafka, Proxy, Server, free_port

from .hosts import SLOTS
from .leaders import rotate_leaders
from .pipelines import MODES, Pipeline
from .recording import Record

NODES = 3
SESSION_MS, HEARTBEAT_MS = 10_000, 1000
COMMITS = "__consumer_offsets"
SETTINGS = [
    "auto.create.topics.enable=false",
    "auto.leader.rebalance.enable=false",
    "min.insync.replicas=2",
    "offsets.topic.replication.factor=3",
    "offsets.topic.num.partitions=3",
    f"group.consumer.session.timeout.ms={SESSION_MS}",
    f"group.consumer.min.session.timeout.ms={SESSION_MS}",
    f"group.consumer.heartbeat.interval.ms={HEARTBEAT_MS}",
    f"group.consumer.min.heartbeat.interval.ms={HEARTBEAT_MS}",
    "log.cleaner.dedupe.buffer.size=4194304",
    # Tells when an output was stored.
    "log.message.timestamp.type=LogAppendTime",
]
PROTOCOLS = {
    "classic": {"session.timeout.ms": SESSION_MS, "heartbeat.interval.ms": HEARTBEAT_MS},
    "consumer": {"group.protocol": "consumer"},
}


class Client(Kafka):
    # The brokers' default is one, so `is_healthy` shows that the hosts' topics take after these.
    REPLICAS = NODES

    def commits(self, topic, group):
        """Asked through a consumer: the admin client crashes if the coordinator has moved."""
        with closing(self.consumer(group)) as consumer:
            wanted = [TopicPartition(topic, it) for it in self.partitions(topic)]
            return {
                it.partition: it for it in consumer.committed(wanted, PATIENCE) if it.offset >= 0
            }


class KafkaCluster:
    pipelines = [
        Pipeline(
            protocol,
            mode,
            rules="on-copy travel" if mode == "topic" else "in-line travel",
            stalls=mode == "redeliver",
        )
        for protocol in PROTOCOLS
        for mode in MODES
    ]

    def __init__(self, directory, cleanup):
        first = free_port(NODES * (2 + SLOTS))
        ports = [first + node * (2 + SLOTS) for node in range(NODES)]
        self.proxies = [[Proxy(port + 2 + slot) for port in ports] for slot in range(SLOTS)]
        self.servers = [
            Server("kafka", directory / f"node-{node}", *self._settings(node, ports), port=port)
            for node, port in enumerate(ports)
        ]
        for server in self.servers:
            cleanup.callback(server.kill)
        # None can start without a majority.
        with ThreadPoolExecutor() as pool:
            list(pool.map(Server.start, self.servers))
        address = ",".join(server.address for server in self.servers)
        self.client = cleanup.enter_context(closing(Client(address, {"log_level": 0})))
        self.producer = Producer(
            self.client.properties
            | {"enable.idempotence": True, "message.timeout.ms": 0, "linger.ms": 50}
            | {"queue.buffering.max.messages": 0, "topic.metadata.refresh.interval.ms": 5000}
        )

    def _settings(self, node, ports):
        """Each host has a listener of its own, which gives out the address of that host's proxy."""
        port, slots = ports[node], range(SLOTS)
        own = {"PLAINTEXT": port, "CONTROLLER": port + 1}
        bound = own | {f"HOST{slot}": port + 2 + slot for slot in slots}
        advertised = own | {f"HOST{slot}": self.proxies[slot][node].port for slot in slots}
        voters = (f"{it}@127.0.0.1:{first + 1}" for it, first in enumerate(ports))

        def listeners(ports):
            return ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items())

        return [
            *SETTINGS,
            f"node.id={node}",
            f"controller.quorum.voters={','.join(voters)}",
            f"listeners={listeners(bound)}",
            f"advertised.listeners={listeners(advertised)}",
            f"listener.security.protocol.map={','.join(f'{name}:PLAINTEXT' for name in bound)}",
        ]

    def tables(self):
        """In pipelines.toml, where ADDRESS is a host's own."""
        common = {"topic.metadata.refresh.interval.ms": 5000, "fetch.wait.max.ms": 400}
        return {
            name: {"kind": "kafka", "address": "${ADDRESS}", "properties": common | properties}
            for name, properties in PROTOCOLS.items()
        }

    def address(self, slot):
        return ",".join(f"127.0.0.1:{proxy.port}" for proxy in self.proxies[slot])

    def links(self, slot):
        """The proxies that a host goes through, and the slots of all the hosts that share them."""
        return self.proxies[slot], [slot]

    def send(self, topic, partition, key, value):
        self.producer.produce(topic, value, key, partition)

    def flush(self):
        assert self.producer.flush(PATIENCE) == 0

    def grow(self, topic, partitions):
        self.client.grow(topic, partitions)
        self.producer.list_topics(topic, PATIENCE)

    def steady_load(self, load):
        """For a broker's fault. An idempotent producer can go on through it."""
        return nullcontext()

    def restart(self, rng):
        server, how = rng.choice(self.servers), rng.choice([Server.stop, Server.kill])
        how(server)
        server.start()
        return f"{how.__name__} {server.directory.name}"

    def is_healthy(self):
        topics = self.client.admin.list_topics(timeout=PATIENCE).topics.values()
        return all(len(it.isrs) == NODES for topic in topics for it in topic.partitions.values())

    def move_leaders(self, rng):
        return f"{rotate_leaders(self.client.admin, rng)} partitions"

    def members(self):
        """The numbers of members that the groups have. A group that is rebalancing has none."""
        groups = [it.name for it in self.pipelines]
        answers = self.client.admin.describe_consumer_groups(groups, request_timeout=5).values()
        try:
            found = [it.result() for it in answers]
        except KafkaException:
            # A client can go on asking a coordinator that has moved.
            self.client.admin = AdminClient(self.client.properties)
            return set()
        return {len(it.members) * (it.state == ConsumerGroupState.STABLE) for it in found}

    def watch_commits(self):
        """Kafka logs every commit itself."""

    def commits(self):
        for record in self.records(COMMITS):
            if record.key[:2] == b"\0\1" and record.value:
                _group, rest = short_string(record.key[2:])
                topic, rest = short_string(rest)
                [partition] = struct.unpack(">i", rest)
                [offset] = struct.unpack_from(">q", record.value, 2)
                yield topic, partition, offset, record.time

    def records(self, topic):
        unread = {partition for partition, end in self.client.ends(topic).items() if end}
        settings = {"group.id": "reader", "enable.auto.commit": False}
        settings |= {"enable.partition.eof": True, "fetch.queue.backoff.ms": 10}
        with closing(Consumer(self.client.properties | settings)) as consumer:
            consumer.assign([TopicPartition(topic, it, OFFSET_BEGINNING) for it in unread])
            while unread:
                for it in consumer.consume(10_000, 0.1):
                    if error := it.error():
                        assert error.code() == KafkaError._PARTITION_EOF, error
                        unread.discard(it.partition())
                    else:
                        time = it.timestamp()[1] * 1000 + 999
                        yield Record(it.partition(), it.offset(), time, it.key(), it.value(), it)

    def attempts_of(self, copy):
        return int(dict(copy.native.headers())["reprise-retry-attempts"])


def short_string(data):
    end = 2 + int.from_bytes(data[:2])
    return data[2:end].decode(), data[end:]
