"""Inception V3 in Keras, from timm's weights."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import KerasTensor, layers
from safetensors.numpy import load_file

from ripemap_schemas.errors import RipemapError
from ripemap_vision.model_file import ModelCard, ModelFile
from ripemap_vision.training.rounding import Array, disc_pictures, round_weights

SIDE_PX = 299
SAMPLE_PICTURES = 12
BATCH_NORM_EPSILON = 1e-3


class _Flow(NamedTuple):
    """A point in the graph."""

    tensor: KerasTensor
    gains: Array
    """By how much each channel is larger than in the original network."""
    sample: tf.Tensor | None
    """Its values for some sample pictures, if the weights are to be made ready for int8."""

    def through(self, layer: layers.Layer) -> "_Flow":
        return _Flow(
            layer(self.tensor), self.gains, None if self.sample is None else layer(self.sample)
        )


def _joined(*flows: _Flow) -> _Flow:
    tensors, gains, samples = zip(*flows, strict=True)
    sample = None if samples[0] is None else tf.concat(samples, -1)
    return _Flow(layers.concatenate(tensors), np.concatenate(gains), sample)


def _patches(sample: tf.Tensor, size: tuple[int, ...]) -> Array:
    """Rows of the values that a kernel of this size meets, from at most a few thousand places."""
    skip = max(1, sample.shape[1] // 17)
    found = tf.image.extract_patches(
        sample, (1, *size, 1), (1, skip, skip, 1), (1, 1, 1, 1), "SAME"
    )
    return np.reshape(found, (-1, found.shape[-1]))


class _Graph:
    def __init__(self, weights: Mapping[str, Array]) -> None:
        self._weights = weights

    def conv(self, x: _Flow, name: str, stride: int = 1, padding: str = "same") -> _Flow:
        """A convolution with its batch norm folded in, then ReLU."""
        gain, shift, mean, variance = (
            self._weights[f"{name}.bn.{part}"]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gain / np.sqrt(variance + BATCH_NORM_EPSILON)
        kernel = self._weights[f"{name}.conv.weight"].transpose(2, 3, 1, 0) * scale
        gains = np.ones_like(scale)
        if x.sample is not None:
            # A tensor's channels share 256 levels, so give each about the same range.
            ranges = np.maximum(shift, 0) + 4 * np.abs(gain)
            gains = 1 / np.maximum(ranges, np.median(ranges) / 8)
            kernel = kernel * gains / x.gains[:, None]
            inputs = _patches(x.sample, kernel.shape[:2])
            kernel = round_weights(kernel.reshape(-1, len(scale)), inputs).reshape(kernel.shape)
        size = kernel.shape[:2]
        layer = layers.Conv2D(
            len(scale), size, stride, padding, activation="relu", kernel_initializer="zeros"
        )
        layer.build(x.tensor.shape)
        layer.set_weights([kernel, (shift - mean * scale) * gains])
        return x.through(layer)._replace(gains=gains)

    def chain(self, x: _Flow, branch: str, length: int, reduce: bool = False) -> _Flow:
        for step in range(1, length + 1):
            halve = reduce and step == length
            x = self.conv(x, f"{branch}_{step}", *((2, "valid") if halve else ()))
        return x

    def pooled(self, x: _Flow, block: str) -> _Flow:
        # PyTorch's average counts the zero padding, and Keras' "same" does not.
        x = x.through(layers.ZeroPadding2D(1)).through(layers.AveragePooling2D(3, 1))
        return self.conv(x, f"{block}.branch_pool")

    def mixed(self, x: _Flow, block: str, chains: Mapping[str, int]) -> _Flow:
        middle = [self.chain(x, f"{block}.{branch}", n) for branch, n in chains.items()]
        return _joined(self.conv(x, f"{block}.branch1x1"), *middle, self.pooled(x, block))

    def forked(self, x: _Flow, block: str) -> _Flow:
        branches = [self.conv(x, f"{block}.branch1x1")]
        for branch, length in ((f"{block}.branch3x3", 1), (f"{block}.branch3x3dbl", 2)):
            stem = self.chain(x, branch, length)
            branches += [self.conv(stem, f"{branch}_{length + 1}{fork}") for fork in "ab"]
        return _joined(*branches, self.pooled(x, block))


def build_inception(weights: Mapping[str, Array], samples: Array | None = None) -> keras.Model:
    """RGB values of 0 to 255 at 299 px to the probabilities of the ImageNet classes.

    With sample pictures, the weights are rescaled and rounded so that int8 loses least.
    """
    graph, halve = _Graph(weights), layers.MaxPooling2D(3, 2)
    picture = keras.Input((SIDE_PX, SIDE_PX, 3))
    x = _Flow(picture, np.ones(3, np.float32), samples).through(layers.Rescaling(1 / 127.5, -1))
    x = graph.conv(graph.conv(x, "Conv2d_1a_3x3", 2, "valid"), "Conv2d_2a_3x3", 1, "valid")
    x = graph.conv(x, "Conv2d_2b_3x3").through(halve)
    x = graph.conv(graph.conv(x, "Conv2d_3b_1x1"), "Conv2d_4a_3x3", 1, "valid").through(halve)
    for block in "bcd":
        x = graph.mixed(x, f"Mixed_5{block}", {"branch5x5": 2, "branch3x3dbl": 3})
    plain = graph.conv(x, "Mixed_6a.branch3x3", 2, "valid")
    x = _joined(plain, graph.chain(x, "Mixed_6a.branch3x3dbl", 3, True), x.through(halve))
    for block in "bcde":
        x = graph.mixed(x, f"Mixed_6{block}", {"branch7x7": 3, "branch7x7dbl": 5})
    short = graph.chain(x, "Mixed_7a.branch3x3", 2, True)
    x = _joined(short, graph.chain(x, "Mixed_7a.branch7x7x3", 4, True), x.through(halve))
    x = graph.forked(graph.forked(x, "Mixed_7b"), "Mixed_7c")
    head = layers.Dense(len(weights["fc.bias"]), "softmax")
    scores = head(layers.GlobalAveragePooling2D(name="features")(x.tensor))
    head.set_weights([weights["fc.weight"].T / x.gains[:, None], weights["fc.bias"]])
    return keras.Model(picture, scores)


def convert_inception(weights: Path, label_config: Path) -> ModelFile:
    """Dynamic-range int8, which needs no calibration photos."""
    try:
        network = build_inception(load_file(weights), disc_pictures(SAMPLE_PICTURES, SIDE_PX))
    except Exception as error:
        raise RipemapError(f"{weights}: not timm's Inception V3 weights ({error})") from error
    try:
        names = json.loads(label_config.read_bytes())["id2label"]
        labels = [names[str(index)].partition(",")[0] for index in range(network.output_shape[1])]
    except (ValueError, KeyError) as error:
        raise RipemapError(f"{label_config}: has no id2label with the ImageNet names") from error
    one_picture = keras.Input((SIDE_PX, SIDE_PX, 3), batch_size=1)
    converter = tf.lite.TFLiteConverter.from_keras_model(
        keras.Model(one_picture, network(one_picture))
    )
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    card = ModelCard(kind="classifier", name="inception-v3", labels=labels)
    return ModelFile(card, converter.convert())
