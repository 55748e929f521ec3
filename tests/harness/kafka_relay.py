"""Stands in front of a Kafka broker on loopback, and holds or changes what passes."""

import re
import socket
import struct
import threading
from contextlib import suppress
from enum import IntEnum
from functools import partial

from .referrer import relay

LEADER_NOT_AVAILABLE = 5


class Api(IntEnum):
    PRODUCE = 0
    FETCH = 1
    METADATA = 3
    OFFSET_COMMIT = 8
    FIND_COORDINATOR = 10
    SYNC_GROUP = 14
    OFFSET_FOR_LEADER_EPOCH = 23
    DESCRIBE_CONFIGS = 32
    CONSUMER_GROUP_HEARTBEAT = 68


class KafkaRelay:
    """`requests` and `replies` hold, by API, a function that edits each frame.

    While one waits, so does all that follows on its connection. The relay names itself in place of
    the broker, so each test can have its own in front of the shared one.
    """

    def __init__(self, broker):
        self.broker_port = int(broker.rpartition(":")[2])
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self.requests, self.replies = {}, {}
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def hide_leader(self, topic, *partitions):
        """Until `show_leaders`, Metadata says that these have none."""

        def edit(frame):
            for partition in partitions:
                if at := partition_entry(frame, topic, partition):
                    entry = struct.pack(">hii", LEADER_NOT_AVAILABLE, partition, -1)
                    frame = overwrite(frame, at, entry)
            return frame

        self.replies[Api.METADATA] = edit

    def show_leaders(self):
        del self.replies[Api.METADATA]

    def cut_log(self, topic, end):
        """As if a new leader of partition 0 had lost the log from `end` on, and refilled it."""

        def next_epoch(frame):
            at = partition_entry(frame, topic, 0)
            return frame if at is None else overwrite(frame, at + 10, (1).to_bytes(4))

        def epoch_ended(frame):
            # The error, index, epoch and end of the only partition.
            return overwrite(frame, -18, struct.pack(">hiiq", 0, 0, 0, end))

        # The broker knows only epoch 0. This is a list of one partition, with its index and epoch.
        new, old = (struct.pack(">bii", 2, 0, epoch) for epoch in (1, 0))
        self.requests[Api.FETCH] = lambda frame: frame.replace(new, old)
        self.replies |= {Api.METADATA: next_epoch, Api.OFFSET_FOR_LEADER_EPOCH: epoch_ended}

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                broker = socket.create_connection(("127.0.0.1", self.broker_port))
                # A reply has only its request's correlation id to say what it is.
                apis = {}
                up = client, broker, partial(self._request, apis)
                for way in up, (broker, client, partial(self._reply, apis)):
                    way[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                    threading.Thread(target=relay, args=way, daemon=True).start()

    def _request(self, apis, frame):
        api = apis[frame[4:8]] = int.from_bytes(frame[:2])
        return self.requests.get(api, bytes)(frame)

    def _reply(self, apis, frame):
        api = apis.pop(frame[:4])
        if api in (Api.METADATA, Api.FIND_COORDINATOR):
            frame = frame.replace(endpoint(self.broker_port), endpoint(self.port))
        return self.replies.get(api, bytes)(frame)


def endpoint(port):
    return b"127.0.0.1" + port.to_bytes(4)


def overwrite(frame, at, data):
    return frame[:at] + data + frame[at + len(data) :]


def partition_entry(metadata, topic, partition):
    """Where a Metadata reply has its error, index, leader and epoch. For one replica, on node 1."""
    name = metadata.find(bytes([len(topic) + 1]) + topic.encode())
    entry = re.compile(re.escape(struct.pack(">hiii", 0, partition, 1, 0)))
    found = name >= 0 and entry.search(metadata, name)
    return found.start() if found else None


class Once:
    """Edits only the first frame that `when` accepts. `began` is set as it comes."""

    def __init__(self, edit, when=lambda frame: True):
        self.edit, self.when, self.began = edit, when, threading.Event()

    def __call__(self, frame):
        if self.began.is_set() or not self.when(frame):
            return frame
        self.began.set()
        return self.edit(frame)
