"""Build Inception V3 in Keras from timm's weights, and convert it to an int8 model file."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

import cv2
import keras
import numpy as np
from keras import KerasTensor as Tensor
from keras import layers
from numpy.typing import NDArray
from safetensors.numpy import load_file

from ripemap_common.errors import RipemapError
from ripemap_vision.model_file import INCEPTION, ModelCard, ModelFile
from ripemap_vision.training.networks.quantization import fake_quantize, round_weights, to_litert

SIDE_PX, CLASSES = 299, 1000
BATCH_NORM_EPSILON = 1e-3
# The largest value of a layer's int8 output, by the first pattern that its name fits. Batch norm
# leaves every layer at about one scale, and clipping rare peaks costs less than coarse steps. They
# were chosen with 44 pictures in view; see docs/accuracy.md.
CEILINGS = {r"Conv2d_1a": 6.5, r"Conv2d": 8.0, r"Mixed_7c.*(1x1|a|b|pool)$": 20.0, r"": 10.0}


class _Blocks:
    """A builder of Inception's blocks, which loads each layer's weights by timm's name for it."""

    def __init__(self, weights: Mapping[str, NDArray[np.float32]], int8: bool) -> None:
        self._weights, self._int8 = weights, int8

    def conv(self, x: Tensor, name: str, stride: int = 1, padding: str = "same") -> Tensor:
        """Add a convolution with its batch norm folded in, and then a ReLU."""
        gain, shift, mean, variance = (
            self._weights[f"{name}.bn.{part}"]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gain / np.sqrt(variance + BATCH_NORM_EPSILON)
        kernel = self._weights[f"{name}.conv.weight"].transpose(2, 3, 1, 0) * scale
        layer = layers.Conv2D(
            len(scale),
            kernel.shape[:2],
            stride,
            padding,
            activation="relu",
            kernel_initializer="zeros",
        )
        x = layer(x)
        layer.set_weights([kernel, shift - mean * scale])
        ceiling = next(value for pattern, value in CEILINGS.items() if re.match(pattern, name))
        return fake_quantize(x, ceiling) if self._int8 else x

    def chain(self, x: Tensor, branch: str, length: int, reduce: bool = False) -> Tensor:
        """Add a branch of convolutions in sequence. With `reduce`, the last halves the grid."""
        for step in range(1, length + 1):
            halve = reduce and step == length
            x = self.conv(x, f"{branch}_{step}", *((2, "valid") if halve else ()))
        return x

    def pooled(self, x: Tensor, block: str) -> Tensor:
        """Add a block's branch of average pooling."""
        # PyTorch's average counts the zero padding, and Keras' "same" does not.
        x = layers.AveragePooling2D(3, 1)(layers.ZeroPadding2D(1)(x))
        return self.conv(x, f"{block}.branch_pool")

    def mixed(self, x: Tensor, block: str, chains: Mapping[str, int]) -> Tensor:
        """Add a block of parallel branches: a 1 x 1 convolution, the `chains` and a pooling."""
        middle = [self.chain(x, f"{block}.{branch}", n) for branch, n in chains.items()]
        return layers.concatenate(
            [self.conv(x, f"{block}.branch1x1"), *middle, self.pooled(x, block)]
        )

    def forked(self, x: Tensor, block: str) -> Tensor:
        """Add one of the last two blocks, whose 3 x 3 branches each fork in two."""
        branches = [self.conv(x, f"{block}.branch1x1")]
        for branch, length in ((f"{block}.branch3x3", 1), (f"{block}.branch3x3dbl", 2)):
            stem = self.chain(x, branch, length)
            branches += [self.conv(stem, f"{branch}_{length + 1}{fork}") for fork in "ab"]
        return layers.concatenate([*branches, self.pooled(x, block)])


def build_inception(weights: Mapping[str, NDArray[np.float32]], int8: bool = False) -> keras.Model:
    """Build the network, from RGB of 0 to 255 at 299 px to `features` and ImageNet's `scores`.

    With `int8`, each convolution's output is marked with its range for the converter.
    """
    blocks, halve = _Blocks(weights, int8), layers.MaxPooling2D(3, 2)
    picture = keras.Input((SIDE_PX, SIDE_PX, 3))
    x = blocks.conv(layers.Rescaling(1 / 127.5, -1)(picture), "Conv2d_1a_3x3", 2, "valid")
    x = halve(blocks.conv(blocks.conv(x, "Conv2d_2a_3x3", 1, "valid"), "Conv2d_2b_3x3"))
    x = halve(blocks.conv(blocks.conv(x, "Conv2d_3b_1x1"), "Conv2d_4a_3x3", 1, "valid"))
    for block in "bcd":
        x = blocks.mixed(x, f"Mixed_5{block}", {"branch5x5": 2, "branch3x3dbl": 3})
    plain = blocks.conv(x, "Mixed_6a.branch3x3", 2, "valid")
    x = layers.concatenate([plain, blocks.chain(x, "Mixed_6a.branch3x3dbl", 3, True), halve(x)])
    for block in "bcde":
        x = blocks.mixed(x, f"Mixed_6{block}", {"branch7x7": 3, "branch7x7dbl": 5})
    short = blocks.chain(x, "Mixed_7a.branch3x3", 2, True)
    x = layers.concatenate([short, blocks.chain(x, "Mixed_7a.branch7x7x3", 4, True), halve(x)])
    x = blocks.forked(blocks.forked(x, "Mixed_7b"), "Mixed_7c")
    head = layers.Dense(len(weights["fc.bias"]), "softmax")
    scores = head(features := layers.GlobalAveragePooling2D()(x))
    head.set_weights([weights["fc.weight"].T, weights["fc.bias"]])
    return keras.Model(picture, {"scores": scores, "features": features})


def convert_inception(weights: Path, label_config: Path) -> ModelFile:
    """Convert timm's weights to a model file, with ImageNet's names from `label_config`.

    It is int8 between the first convolution and the features, and needs no calibration photos.
    """
    try:
        network = build_inception(load_file(weights), int8=True)
    except Exception as error:
        raise RipemapError(f"{weights}: not timm's Inception V3 weights ({error})") from error
    try:
        names = json.loads(label_config.read_bytes())["id2label"]
        labels = [names[str(index)].partition(",")[0] for index in range(CLASSES)]
    except (ValueError, KeyError) as error:
        raise RipemapError(f"{label_config}: has no id2label with the ImageNet names") from error
    round_weights(network, _noise_pictures())
    one_picture = keras.Input((SIDE_PX, SIDE_PX, 3), batch_size=1)
    card = ModelCard(kind="classifier", name=INCEPTION, labels=labels)
    return ModelFile(card, to_litert(keras.Model(one_picture, network(one_picture))))


def _noise_pictures() -> NDArray[np.float32]:
    """Make pictures of noise at many scales, which give each layer about a photo's mean input."""
    random = np.random.default_rng(0)

    def octave(cells: int, method: int) -> NDArray[np.float64]:
        tint = 0.4 * random.normal(size=(cells, cells, 3))
        coarse = random.normal(size=(cells, cells, 1)) + tint
        return cv2.resize(coarse, (SIDE_PX, SIDE_PX), interpolation=method) / cells**0.25

    methods = (cv2.INTER_CUBIC, cv2.INTER_NEAREST) * 4
    pictures = np.sum([[octave(n, method) for n in (3, 7, 17, 41, 97)] for method in methods], 1)
    return np.clip(120 + 35 * pictures, 0, 255).astype(np.float32)
