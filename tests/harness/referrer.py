"""Stands in front of a Pulsar broker on loopback, and changes its answers to lookups."""

import socket
import threading
from contextlib import suppress
from functools import partial

CONNECTED, LOOKUP_RESPONSE = 3, 24


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(tag, value):
    """One protobuf field: a number, or bytes."""
    if isinstance(value, int):
        return varint(tag << 3) + varint(value)
    return varint(tag << 3 | 2) + varint(len(value)) + value


def redirect(url):
    """As a broker answers that does not own the topic."""
    return field(1, url.encode()) + field(3, 0) + field(5, 1) + field(8, 0)


def through_proxy(url):
    """As Pulsar's proxy answers: the broker is named, but reached through the proxy."""
    return field(1, url.encode()) + field(8, 1)


class Referrer:
    """`change` holds fields of CommandLookupTopicResponse, which replace the broker's.

    With `limit`, it greets as a proxy does: only a connection to a broker is told the limit.
    """

    def __init__(self, broker, change, limit=None):
        self.limit = limit
        self.broker_port, self.change = int(broker.rpartition(":")[2]), change
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"pulsar://127.0.0.1:{self.listener.getsockname()[1]}"
        # The frames that each client connection has sent.
        self.heard = []
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                broker = socket.create_connection(("127.0.0.1", self.broker_port))
                self.heard.append(frames := [])
                up = client, broker, partial(keep, frames)
                for way in up, (broker, client, partial(self._rewrite, frames)):
                    threading.Thread(target=relay, args=way, daemon=True).start()

    def _rewrite(self, heard, frame):
        if frame[4:6] == field(1, LOOKUP_RESPONSE):
            # A message that comes twice is merged, and its later fields win.
            command = frame[4:] + field(LOOKUP_RESPONSE, self.change)
        elif frame[4:6] == field(1, CONNECTED) and self.limit:
            limit = field(3, self.limit) if b"127.0.0.1:" in heard[0] else b""
            command = frame[4:6] + field(CONNECTED, field(1, b"proxy") + field(2, 15) + limit)
        else:
            return frame
        return len(command).to_bytes(4) + command


def keep(frames, frame):
    frames.append(frame)
    return frame


def relay(source, sink, edit):
    with suppress(OSError), source, source.makefile("rb") as stream:
        while size := stream.read(4):
            frame = edit(stream.read(int.from_bytes(size)))
            sink.sendall(len(frame).to_bytes(4) + frame)
        sink.shutdown(socket.SHUT_WR)
