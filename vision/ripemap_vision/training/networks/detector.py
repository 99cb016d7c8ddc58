"""Build the fruit detector in Keras: a pruned MobileNetV4 with a CenterNet-style heat map.

The numbers of channels are judgements, which trade accuracy for speed on a CPU.
"""

from collections.abc import Callable, Mapping

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from numpy.typing import NDArray

Weights = Mapping[str, NDArray[np.float32]]
Channels = NDArray[np.intp]

STEM_CHANNELS = 16
# (layer, stride, channels kept). Most of the cost is in these few full-size layers.
EARLY_LAYERS = (
    ("blocks.0.0", 2, 24),
    ("blocks.0.1", 1, 24),
    ("blocks.1.0", 2, 48),
    ("blocks.1.1", 1, 48),
)
BLOCKS = 5
BLOCK_CHANNELS = 64
EXPANDED_CHANNELS = 128
NECK_CHANNELS = 48
BATCH_NORM = ("weight", "bias", "running_mean", "running_var")


def build_detector(weights: Weights | list[NDArray]) -> keras.Model:
    """Build the detector's network.

    It maps `fruit_grid.encode_pixels` to grids of centre logits and of (dx, dy, log radius).
    `weights` are timm's, by name, or a list of a trained detector's own.
    """
    pairs = keras.Input((None, None, 6))
    backbone = _Backbone(None if isinstance(weights, list) else weights)
    kept = backbone.strongest("conv_stem", STEM_CHANNELS)
    x = backbone.stem(pairs, kept)
    for name, stride, width in EARLY_LAYERS:
        outputs = backbone.strongest(name, width)
        x, kept = backbone.conv(x, name, kept, outputs, 2 * stride - 1, stride), outputs
    fine = x
    trunk = backbone.strongest("blocks.2.0.pw_proj", BLOCK_CHANNELS)
    for index in range(BLOCKS):
        block, first = f"blocks.2.{index}", index == 0
        y = backbone.conv(x, f"{block}.dw_start", None, kept, 5, relu=False) if first else x
        wide = backbone.strongest(f"{block}.dw_mid", EXPANDED_CHANNELS)
        y = backbone.conv(y, f"{block}.pw_exp", kept, wide)
        y = backbone.conv(y, f"{block}.dw_mid", None, wide, *((5, 2) if first else (3, 1)))
        y = backbone.conv(y, f"{block}.pw_proj", wide, trunk, relu=False)
        x, kept = (y if first else layers.Add()([x, y])), trunk
    context = _double_size(_pointwise(x, 4 * NECK_CHANNELS))
    x = layers.ReLU()(layers.Add()([context, _pointwise(fine, NECK_CHANNELS)]))
    x = layers.DepthwiseConv2D(5, padding="same", use_bias=False)(x)
    x = layers.ReLU()(_pointwise(x, NECK_CHANNELS))
    # Nearly every cell is background, so the heat map starts out saying so.
    heat = layers.Conv2D(4, 1, bias_initializer=keras.initializers.Constant(-4.0))(x)
    shape = layers.Conv2D(4 * 3, 1, kernel_initializer="zeros")(x)
    network = keras.Model(pairs, {"heat": _double_size(heat), "shape": _double_size(shape)})
    if isinstance(weights, list):
        network.set_weights(weights)
    return network


class _Backbone:
    """A builder of layers that keep a subset of the channels of timm's pre-trained ones."""

    def __init__(self, weights: Weights | None) -> None:
        self._weights = weights

    def _kernel_and_norm(
        self, name: str, outputs: Channels | slice
    ) -> tuple[NDArray, list[NDArray]]:
        assert self._weights
        conv, norm = (name, "bn1") if name == "conv_stem" else (f"{name}.conv", f"{name}.bn")
        if f"{norm}.weight" not in self._weights:
            norm += "1"
        parts = [self._weights[f"{norm}.{part}"][outputs] for part in BATCH_NORM]
        return self._weights[f"{conv}.weight"][outputs], parts

    def strongest(self, name: str, count: int) -> Channels:
        """Choose the channels of a layer that have the largest batch-norm gains."""
        if not self._weights:
            return np.arange(count)
        _, (gain, *_) = self._kernel_and_norm(name, slice(None))
        return np.sort(np.argsort(-np.abs(gain))[:count])

    def stem(self, pairs: keras.KerasTensor, outputs: Channels) -> keras.KerasTensor:
        """Add the first 3 x 3 convolution, rearranged to work on pairs of pixels.

        Int8 kernels pad 3 channels to 8, so a pair's 6 waste less.
        """

        def arranged(kernel: NDArray) -> NDArray:
            padded = np.pad(kernel.transpose(2, 3, 1, 0), ((0, 0), (0, 1), (0, 0), (0, 0)))
            return padded.reshape(3, 2, 6, len(outputs))

        conv = layers.Conv2D(len(outputs), (3, 2), (2, 1), "same", use_bias=False)
        return layers.ReLU()(self._loaded(pairs, conv, "conv_stem", outputs, arranged))

    def conv(
        self,
        x: keras.KerasTensor,
        name: str,
        inputs: Channels | None,
        outputs: Channels,
        size: int = 1,
        stride: int = 1,
        relu: bool = True,
    ) -> keras.KerasTensor:
        """Add a convolution and its batch norm. It is depthwise where `inputs` is None."""
        if inputs is None:
            conv = layers.DepthwiseConv2D(size, stride, "same", use_bias=False)
            x = self._loaded(x, conv, name, outputs, lambda k: k.transpose(2, 3, 0, 1))
        else:
            conv = layers.Conv2D(len(outputs), size, stride, "same", use_bias=False)
            x = self._loaded(x, conv, name, outputs, lambda k: k[:, inputs].transpose(2, 3, 1, 0))
        return layers.ReLU()(x) if relu else x

    def _loaded(
        self,
        x: keras.KerasTensor,
        conv: layers.Layer,
        name: str,
        outputs: Channels,
        arranged: Callable[[NDArray], NDArray],
    ) -> keras.KerasTensor:
        """Apply a convolution and a batch norm, with the pre-trained weights if there are any."""
        batch_norm = _batch_norm()
        x = batch_norm(conv(x))
        if self._weights:
            kernel, norm = self._kernel_and_norm(name, outputs)
            conv.set_weights([arranged(kernel)])
            batch_norm.set_weights(norm)
        return x


def _batch_norm() -> layers.BatchNormalization:
    return layers.BatchNormalization(momentum=0.97, epsilon=1e-5)


def _pointwise(x: keras.KerasTensor, channels: int) -> keras.KerasTensor:
    return _batch_norm()(layers.Conv2D(channels, 1, use_bias=False)(x))


def _double_size(x: keras.KerasTensor) -> keras.KerasTensor:
    """Double a grid's size by a pixel shuffle, which leaves a quarter of the channels."""
    # Unlike a resize, this bakes no picture size into the LiteRT graph.
    return layers.Lambda(
        lambda cells: tf.nn.depth_to_space(cells, 2), (None, None, x.shape[-1] // 4)
    )(x)
