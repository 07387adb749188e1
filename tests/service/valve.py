"""Stands between a client and a party, and slows or stops what the client sends."""

import contextlib
import math
import socket
import threading
import time


class Valve:
    def __init__(self, target: tuple[str, int]) -> None:
        self.target = target
        self.allowance = math.inf
        """The bytes that may still pass. Once there are none, the connections stay open and say nothing."""
        self.delay = 0.0
        """The seconds that each piece of up to 1 KiB is held."""
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.sockets = [self.listener]
        threading.Thread(target=self._accept, daemon=True).start()

    def is_shut(self) -> bool:
        return self.allowance <= 0

    def close(self) -> None:
        for each in self.sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                party = socket.create_connection(self.target)
                self.sockets += [client, party]
                threading.Thread(target=self._pass_requests, args=(client, party), daemon=True).start()
                threading.Thread(target=self._pass_replies, args=(party, client), daemon=True).start()

    def _pass_requests(self, client: socket.socket, party: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while (piece := client.recv(1024)) and not self.is_shut():
                self.allowance -= len(piece)
                time.sleep(self.delay)
                party.sendall(piece)

    @staticmethod
    def _pass_replies(party: socket.socket, client: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while piece := party.recv(1 << 16):
                client.sendall(piece)
