"""A TCP proxy on loopback, which can make a server seem to be away."""

import socket
import threading
from contextlib import suppress

from .servers import free_port


class Proxy:
    def __init__(self, target_port):
        self.target_port, self.port = target_port, free_port()
        self.sockets = []
        self.open()

    def open(self):
        listener = socket.create_server(("127.0.0.1", self.port))
        self.sockets.append(listener)
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def close(self):
        """Drops every connection, and refuses new ones until the next `open`."""
        while self.sockets:
            with self.sockets.pop(0) as it, suppress(OSError):
                it.shutdown(socket.SHUT_RDWR)

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                client, _ = listener.accept()
                self.sockets.append(client)
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        """If the server is away, the client is hung up on."""
        target = "127.0.0.1", self.target_port
        with client, suppress(OSError), socket.create_connection(target) as server:
            replies = threading.Thread(target=copy, args=(server, client), daemon=True)
            replies.start()
            copy(client, server)
            replies.join()


def copy(source, sink):
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
