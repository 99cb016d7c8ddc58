"""Say how a classifying network, LeNet-5 or the user's own, is trained and converted."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import keras
import numpy as np
import tensorflow as tf
from keras import layers
from numpy.typing import NDArray

from ripemap_vision.classifier import preprocess
from ripemap_vision.ink import is_ink
from ripemap_vision.model_file import Preprocessing
from ripemap_vision.training.data_sets.class_data import ClassData
from ripemap_vision.training.data_sets.examples import Example
from ripemap_vision.training.loop.fitting import Batch
from ripemap_vision.training.networks.classifier import lenet5, load_own_network
from ripemap_vision.training.networks.quantization import to_litert

LENET_SHAPES = {"ink": (28, 28, 1), "photo": (32, 32, 3)}
LARGEST_BATCH, LEAST_STEPS_PER_EPOCH = 256, 20
# The limits of augmentation, which are judgements. The turn is in radians, and the rest are shares.
MOST_TURN, MOST_ZOOM, MOST_SLANT, MOST_SHIFT = 0.18, 0.1, 0.12, 0.06


def preprocessing_for(examples: Sequence[Example]) -> Preprocessing:
    """Choose "ink" if nearly all of a sample of the pictures are marks on paper, else "photo"."""
    pictures = (example.picture() for example in examples[:: 1 + len(examples) // 100])
    inked = [is_ink(p.scaled(min(1, 256 / max(p.width, p.height)))) for p in pictures]
    return "ink" if np.mean(inked) > 0.9 else "photo"


@dataclass
class NetworkRecipe:
    """The `Recipe` of `train network`, which learns classes by cross-entropy.

    Its repr is part of what a checkpoint is known by. If the class or a field is renamed, runs that
    were interrupted cannot go on.
    """

    classes: list[str]
    preprocessing: Preprocessing
    own_network: Path | None
    seed: int
    batch: int
    epoch_steps: list[int]
    learning_rate: float
    weight_decay: float = 0.02
    shape: tuple[int, ...] = field(init=False)

    def __post_init__(self) -> None:
        self.shape = self.build().input_shape[1:]

    @classmethod
    def of(
        cls,
        data: ClassData,
        preprocessing: Preprocessing | None,
        own_network: Path | None,
        epochs: int,
        learning_rate: float,
        seed: int,
    ) -> "NetworkRecipe":
        """Make a recipe whose batch size and preprocessing suit the data."""
        batch = min(LARGEST_BATCH, max(16, len(data.training) // LEAST_STEPS_PER_EPOCH))
        steps = [max(LEAST_STEPS_PER_EPOCH, math.ceil(len(data.training) / batch))] * epochs
        preprocessing = preprocessing or preprocessing_for(data.training)
        return cls(data.classes, preprocessing, own_network, seed, batch, steps, learning_rate)

    def build(self) -> keras.Model:
        """Build the network, from pixels (height, width, channels) of 0 to 255 to logits."""
        if self.own_network:
            return load_own_network(self.own_network, len(self.classes))
        pixels = keras.Input(shape := LENET_SHAPES[self.preprocessing])
        centre = 0.0 if self.preprocessing == "ink" else 0.5
        scaled = layers.Rescaling(1 / 255, -centre)(pixels)
        return keras.Model(pixels, lenet5(shape, len(self.classes))(scaled))

    def load(self, training: Sequence[Example], validation: Sequence[Example]) -> None:
        self._training, self._validation = self._arrays(training), self._arrays(validation)

    def _arrays(self, examples: Sequence[Example]) -> Batch:
        numbers = {name: number for number, name in enumerate(self.classes)}
        pixels = [preprocess(each.picture(), self.preprocessing, self.shape) for each in examples]
        return np.stack(pixels), np.array([numbers[each.label] for each in examples])

    def training_batches(self, size: int, random: np.random.Generator) -> Iterator[Batch]:
        pixels, labels = self._training
        border = cv2.BORDER_CONSTANT if self.preprocessing == "ink" else cv2.BORDER_REFLECT
        while True:
            order = np.resize(random.permutation(len(labels)), (-(-len(labels) // size), size))
            for chosen in order:
                yield _random_affine(pixels[chosen], border, random), labels[chosen]

    def validation_batches(self) -> Iterator[Batch]:
        pixels, labels = self._validation
        for start in range(0, len(labels), self.batch):
            yield pixels[start : start + self.batch], labels[start : start + self.batch]

    def measures(
        self, network: keras.Model, inputs: tf.Tensor, targets: tf.Tensor, training: bool
    ) -> dict[str, tf.Tensor]:
        logits = network(tf.cast(inputs, tf.float32), training=training)
        return {
            "loss": tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(targets, logits)),
            "accuracy": tf.reduce_mean(tf.cast(tf.argmax(logits, 1) == targets, tf.float32)),
        }

    def graph(self, weights: list[NDArray] | None = None) -> bytes:
        """Convert the network, with `weights` if given, to a LiteRT graph that gives `scores`."""
        network = self.build()
        if weights:
            network.set_weights(weights)
        picture = keras.Input(self.shape, batch_size=1)
        return to_litert(keras.Model(picture, {"scores": layers.Softmax()(network(picture))}))


def _random_affine(pixels: NDArray[np.uint8], border: int, random: np.random.Generator) -> NDArray:
    """Turn, zoom, shear and shift each picture a little, at random."""
    size = pixels.shape[2], pixels.shape[1]
    turn, wide, tall, slant, *shift = random.uniform(-1, 1, (6, len(pixels)))
    cos, sin = np.cos(MOST_TURN * turn), np.sin(MOST_TURN * turn)
    linear = np.array(
        [[cos + MOST_ZOOM * wide, MOST_SLANT * slant - sin], [sin, cos + MOST_ZOOM * tall]]
    ).transpose(2, 0, 1)
    middle = (np.array(size) - 1) / 2
    offset = middle - linear @ middle + MOST_SHIFT * np.transpose(shift) * size
    moved = [
        cv2.warpAffine(picture, matrix, size, borderMode=border)
        for picture, matrix in zip(pixels, np.dstack([linear, offset]), strict=True)
    ]
    return np.reshape(moved, pixels.shape)
