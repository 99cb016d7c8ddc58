"""Average tensors over the workers of a training run, from within TensorFlow's graph."""

from collections.abc import Sequence

import tensorflow as tf

from ripemap_vision.training.loop.peers import Peers


class TensorAverager:
    """One worker's means of averaging tensors with the others.

    It also sets TensorFlow's number of threads, so make it before any other use of TensorFlow.
    """

    def __init__(self, peers: Peers, threads: int) -> None:
        self.rank, self.size, self._peers = peers.rank, peers.size, peers
        tf.config.threading.set_intra_op_parallelism_threads(threads)

    def mean(self, tensors: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """Give each tensor's mean over the workers.

        The tensors are sent as one array, as each exchange has a fixed cost.
        """
        if self.size == 1 or not tensors:
            return list(tensors)
        joined = tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], 0)
        total = tf.numpy_function(self._peers.sum, [joined], joined.dtype)
        means = tf.ensure_shape(total, joined.shape) / self.size
        parts = tf.split(means, [tensor.shape.num_elements() for tensor in tensors])
        return [tf.reshape(part, tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]
