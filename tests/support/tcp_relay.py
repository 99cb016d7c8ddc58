"""A TCP relay on loopback, which stands in for a drone's radio link."""

import socket
import threading
from contextlib import suppress


class TcpRelay:
    """Passes connections to its own `port` on to another port, until it is cut."""

    def __init__(self, to_port):
        self._to, self._up, self._ends = ("127.0.0.1", to_port), True, []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                try:
                    if not self._up:
                        raise ConnectionError
                    far = socket.create_connection(self._to)
                except OSError:
                    near.close()
                    continue
                self._ends += near, far
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    @staticmethod
    def _carry(source, sink):
        with suppress(OSError), source:
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(2**16):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def cut(self):
        """Drop every connection, and refuse new ones until `mend`."""
        self._up = False
        while self._ends:
            with suppress(OSError):
                self._ends.pop().shutdown(socket.SHUT_RDWR)

    def mend(self):
        self._up = True

    def close(self):
        self.cut()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
