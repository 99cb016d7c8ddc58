"""The workers of one training run, joined by TensorFlow's all-reduce."""

import json
import os
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import tensorflow as tf


class Team:
    """Make it before any other use of TensorFlow in the process."""

    def __init__(self, rank: int, addresses: Sequence[str], threads: int) -> None:
        self.rank, self.size = rank, len(addresses)
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        if self.size == 1:
            return
        if all(address.startswith("127.") for address in addresses):
            port = int(addresses[rank].rpartition(":")[2])
            threading.Thread(target=_keep_to_loopback, args=(port,), daemon=True).start()
        os.environ["TF_CONFIG"] = json.dumps(
            {"cluster": {"worker": list(addresses)}, "task": {"type": "worker", "index": rank}}
        )
        self._strategy = tf.distribute.MultiWorkerMirroredStrategy()

    def mean(self, tensors: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """Each tensor's mean over the workers. They travel as one, as each trip has a cost."""
        if self.size == 1 or not tensors:
            return list(tensors)

        def reduce(values: tf.Tensor) -> tf.Tensor:
            # The copy puts the values on the replica's device.
            return tf.distribute.get_replica_context().all_reduce("MEAN", tf.identity(values))

        joined = tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], 0)
        means = self._strategy.experimental_local_results(self._strategy.run(reduce, (joined,)))[0]
        parts = tf.split(means, [tensor.shape.num_elements() for tensor in tensors])
        return [tf.reshape(part, tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]


def _keep_to_loopback(port: int) -> None:
    """TensorFlow's server has no password, and listens everywhere whatever address it is given.

    Linux can tie a listening socket to one device afterwards.
    """
    while Path("/proc/self/fd").is_dir():
        for link in Path("/proc/self/fd").iterdir():
            with suppress(OSError):
                if not link.is_socket():
                    continue
                with socket.socket(fileno=os.dup(int(link.name))) as own:
                    listens = own.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
                    if listens and own.getsockname()[1:2] == (port,):
                        own.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
                        return
        time.sleep(0.005)
