"""Moves Kafka's partition leaders, and with them the groups' coordinators."""

import socket
import struct

from confluent_kafka import ElectionType, TopicPartition
from harness import PATIENCE, wait_for

ALTER_PARTITION_REASSIGNMENTS = 45
NO_TAGS = b"\0"


def rotate_leaders(admin, rng):
    """Gives about half of all partitions another leader, and returns how many."""
    cluster = admin.list_topics(timeout=PATIENCE)
    wanted = {}
    for name, topic in sorted(cluster.topics.items()):
        for it in topic.partitions.values():
            if rng.random() < 0.5:
                wanted[name, it.id] = [*(node for node in it.replicas if node != it.leader)]
                wanted[name, it.id] += {it.leader} & {*it.replicas}
    reassign(cluster.brokers[rng.choice(sorted(cluster.brokers))], wanted)

    def elected():
        partitions = [TopicPartition(*it) for it in wanted]
        admin.elect_leaders(ElectionType.PREFERRED, partitions).exception(PATIENCE)
        topics = admin.list_topics(timeout=PATIENCE).topics
        return all(topics[name].partitions[it].leader == to[0] for (name, it), to in wanted.items())

    wait_for(elected, "the new leaders")
    return len(wanted)


def reassign(broker, replicas):
    """Python's client lacks this request. Reordering replicas changes the preferred leader."""
    topics = [
        compact(name.encode())
        + array([struct.pack(">i", it) + array([struct.pack(">i", n) for n in nodes]) + NO_TAGS])
        + NO_TAGS
        for (name, it), nodes in replicas.items()
    ]
    header = struct.pack(">hhih", ALTER_PARTITION_REASSIGNMENTS, 0, 1, 0) + NO_TAGS
    request = header + struct.pack(">i", PATIENCE * 1000) + array(topics) + NO_TAGS
    with socket.create_connection((broker.host, broker.port), PATIENCE) as connection:
        connection.sendall(struct.pack(">i", len(request)) + request)
        assert connection.recv(1), "the broker refused to reassign partitions"


def compact(data):
    return varint(len(data) + 1) + data


def array(items):
    return varint(len(items) + 1) + b"".join(items)


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)
