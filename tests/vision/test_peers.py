"""The connections between training workers: their sums, their addresses and their guard."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client

import numpy as np
import psutil
import pytest

from ripemap_vision.training.loop.peers import Peers


def listening():
    return {c.laddr for c in psutil.Process().net_connections("tcp") if c.status == "LISTEN"}


@pytest.fixture
def join():
    """Joins workers in threads. `meanwhile` is given their addresses while they listen."""
    made = []

    def join(hosts, meanwhile=lambda addresses: None):
        addresses, met = [None] * len(hosts), threading.Barrier(len(hosts), timeout=20)

        def work(rank):
            def gather(address):
                addresses[rank] = address
                met.wait()
                if rank == len(hosts) - 1:
                    meanwhile([(a.split(":")[0], int(a.split(":")[1])) for a in addresses])
                return addresses

            return Peers(rank, hosts, b"the run's secret", gather)

        with ThreadPoolExecutor(len(hosts)) as threads:
            made.extend(threads.map(work, range(len(hosts))))
        return made

    yield join
    for peers in made:
        peers.close()


def sums(team, values):
    with ThreadPoolExecutor(len(team)) as threads:
        return list(threads.map(Peers.sum, team, values))


@pytest.mark.parametrize("size", [1, 2, 3, 6])
def test_every_worker_gets_the_same_sum(join, size):
    # More than a socket's buffer holds.
    values = np.random.default_rng(0).normal(size=(size, 2_000_000)).astype(np.float32)
    first, *others = sums(join(["here"] * size), values)
    assert np.allclose(first, values.sum(axis=0), atol=1e-5)
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize(
    ("hosts", "bound"),
    [(["ground-station"] * 2, "127.0.0.1"), (["127.0.0.2", "127.0.0.3"], "127.0.0.2")],
)
def test_a_worker_listens_on_one_address_and_only_until_all_have_joined(join, hosts, bound):
    before, seen = listening(), []
    join(hosts, lambda addresses: seen.append((addresses[0], listening())))
    ((first, meanwhile),) = seen
    assert (first[0], first in meanwhile) == (bound, True)
    assert listening() == before


def test_a_host_that_means_every_interface_is_refused():
    with pytest.raises(ValueError, match="every interface"):
        Peers(0, ["0.0.0.0", "127.0.0.1"], b"secret", pytest.fail)


def test_callers_without_the_secret_neither_join_nor_hold_up_the_run(join):
    with ExitStack() as stack:

        def call(addresses):
            stack.enter_context(socket.create_connection(addresses[0]))
            stack.enter_context(socket.create_connection(addresses[0])).sendall(b"GET / HTTP/1.1")
            with pytest.raises(AuthenticationError):
                Client(addresses[0], authkey=b"another run's secret")

        assert np.array_equal(sums(join(["here"] * 2, call), [[1.0], [2.0]]), [[3], [3]])


def test_a_worker_that_stops_is_noticed(join):
    first, second = join(["here"] * 2)
    second.close()
    with pytest.raises(ConnectionError):
        first.sum(np.ones(3))
