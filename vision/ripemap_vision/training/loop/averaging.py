"""The workers of one training run, as TensorFlow's graph sees them."""

from collections.abc import Sequence

import tensorflow as tf

from ripemap_vision.training.loop.peers import Peers


class TensorAverager:
    """Averages tensors over the workers. Make it before any other use of TensorFlow."""

    def __init__(self, peers: Peers, threads: int) -> None:
        self.rank, self.size, self._peers = peers.rank, peers.size, peers
        tf.config.threading.set_intra_op_parallelism_threads(threads)

    def mean(self, tensors: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """Each tensor's mean over the workers. They travel as one, as each trip has a cost."""
        if self.size == 1 or not tensors:
            return list(tensors)
        joined = tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], 0)
        total = tf.numpy_function(self._peers.sum, [joined], joined.dtype)
        means = tf.ensure_shape(total, joined.shape) / self.size
        parts = tf.split(means, [tensor.shape.num_elements() for tensor in tensors])
        return [tf.reshape(part, tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]
