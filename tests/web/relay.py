"""A loopback relay to a test's own server, which can break or damage a transfer at a chosen byte."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target = ("127.0.0.1", port)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.bytes = {"up": 0, "down": 0}
        self.requests = b""  # the start of each block that went up
        self.alter = {"up": lambda block: block, "down": lambda block: block}  # None breaks the connection

    def break_once(self, direction, when, then=lambda: None):
        """Drop the first block for which `when(block)` is true, with its connection."""

        def alter(block):
            if not when(block):
                return block
            self.alter[direction] = lambda block: block
            then()
            return None

        self.alter[direction] = alter

    def break_after(self, direction, n_bytes, then=lambda: None):
        self.break_once(direction, lambda block: self.bytes[direction] >= n_bytes, then)


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        relay = self.server
        with suppress(ConnectionError), socket.create_connection(relay.target) as server:
            routes = {self.request: ("up", server), server: ("down", self.request)}
            while True:
                for source in select.select(list(routes), [], [])[0]:
                    direction, sink = routes[source]
                    block = source.recv(1 << 16)
                    if not (block and (block := relay.alter[direction](block))):
                        return
                    relay.bytes[direction] += len(block)
                    relay.requests += block[:1000] if direction == "up" else b""
                    sink.sendall(block)


@contextmanager
def relay_to(server):
    with Relay(server.port) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
