"""Connect the workers of one training run, and add up arrays over them (an all-reduce).

The workers form a binary tree. Sums go up to worker 0 and the total comes back down, so every
worker gets the same bits. TensorFlow's own all-reduce is not used, because its server listens on
every interface and asks for no password.
"""

import ipaddress
import os
import selectors
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, answer_challenge, deliver_challenge

import numpy as np
from numpy.typing import NDArray

LOOPBACK = "127.0.0.1"
JOIN_S, POLL_S = 120, 0.02
AllGather = Callable[[str], list[str]]
"""A function that gives one worker's text to all, and returns every worker's in order of rank."""


class Peers:
    """One worker's connections to its parent and its children."""

    def __init__(self, rank: int, hosts: Sequence[str], secret: bytes, gather: AllGather) -> None:
        """Join the other workers, each of which proves that it has `secret`.

        A worker listens only until its children have joined, and on the address of its own host.
        If all are on one host, that is loopback.
        """
        self.rank, self.size = rank, len(hosts)
        self._parent: socket.socket | None = None
        self._children: list[socket.socket] = []
        if self.size == 1:
            return
        address = LOOPBACK if len(set(hosts)) == 1 else _own_address(hosts[rank])
        with socket.create_server((address, 0)) as listener:
            listeners = gather(f"{address}:{listener.getsockname()[1]}")
            children = range(2 * rank + 1, min(2 * rank + 3, self.size))
            self._children = _admit(listener, children, secret)
        if rank:
            self._parent = _join(listeners[(rank - 1) // 2], rank, secret)

    def sum(self, values: NDArray) -> NDArray:
        """Add up an array over all the workers. Raises ConnectionError if one has gone."""
        total = np.array(values, order="C")
        for child in self._children:
            total += _receive(child, np.empty_like(total))
        if self._parent:
            self._parent.sendall(total.data)
            _receive(self._parent, total)
        for child in self._children:
            child.sendall(total.data)
        return total

    def close(self) -> None:
        for link in filter(None, (self._parent, *self._children)):
            link.close()


def _own_address(host: str) -> str:
    """Resolve this worker's host to the address to listen on, which must be one interface."""
    address = socket.gethostbyname(host)
    if ipaddress.ip_address(address).is_unspecified:
        raise ValueError(f"{host} means every interface; start Spark's worker on its own address")
    return address


def _admit(listener: socket.socket, ranks: range, secret: bytes) -> list[socket.socket]:
    """Accept the workers of these ranks, and hang up on anyone else."""
    admitted: dict[int, socket.socket] = {}
    callers = []

    def check(caller: socket.socket) -> None:
        with suppress(AuthenticationError, EOFError, OSError), _messages(caller) as messages:
            deliver_challenge(messages, secret)
            answer_challenge(messages, secret)
            admitted[int(messages.recv_bytes(8))] = caller

    deadline = time.monotonic() + JOIN_S
    try:
        with selectors.DefaultSelector() as waiting:
            waiting.register(listener, selectors.EVENT_READ)
            while len(admitted) < len(ranks):
                if time.monotonic() > deadline:
                    raise TimeoutError(f"a worker did not join within {JOIN_S} seconds")
                if waiting.select(POLL_S):
                    callers.append(listener.accept()[0])
                    # Each has a thread, so that one who says nothing holds up nobody else.
                    threading.Thread(target=check, args=callers[-1:], daemon=True).start()
    finally:
        for stranger in set(callers) - set(admitted.values()):
            with stranger, suppress(OSError):
                stranger.shutdown(socket.SHUT_RDWR)
    return [admitted[rank] for rank in ranks]


def _join(parent: str, rank: int, secret: bytes) -> socket.socket:
    """Connect to the parent at host:port. Each side proves to the other that it has `secret`."""
    host, _, port = parent.rpartition(":")
    link = socket.create_connection((host, int(port)), JOIN_S)
    link.settimeout(None)
    with _messages(link) as messages:
        answer_challenge(messages, secret)
        deliver_challenge(messages, secret)
        messages.send_bytes(str(rank).encode())
    return link


def _messages(link: socket.socket) -> Connection:
    """Wrap a socket for the standard library's handshake. Closing this leaves the socket open."""
    # Without this, each step of training would wait 40 ms for an acknowledgement.
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return Connection(os.dup(link.fileno()))


def _receive(link: socket.socket, into: NDArray) -> NDArray:
    """Fill an array with bytes from a connection."""
    rest = into.data.cast("B")
    while rest:
        if not (count := link.recv_into(rest)):
            raise ConnectionError("another worker has stopped")
        rest = rest[count:]
    return into
