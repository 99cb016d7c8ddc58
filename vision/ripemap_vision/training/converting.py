"""From Keras to an int8 LiteRT graph."""

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray


def to_litert(network: keras.Model, samples: NDArray[np.float32] | None = None) -> bytes:
    """Wholly int8 if there are `samples` of its input to find ranges by; else dynamic-range."""
    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if samples is not None:
        converter.representative_dataset = lambda: ([sample[None]] for sample in samples)
        converter.inference_input_type = converter.inference_output_type = tf.int8
    return converter.convert()
