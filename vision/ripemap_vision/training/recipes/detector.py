"""Say how the fruit detector is trained, and make a model file of the result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from safetensors.numpy import load_file

from ripemap_vision.detector import Detector
from ripemap_vision.fruit_grid import PIXEL_SCALE, encode_fruit, encode_pixels
from ripemap_vision.model_file import ModelCard, ModelFile
from ripemap_vision.training.data_sets.box_data import BoxedFile
from ripemap_vision.training.evaluation.box_scoring import best_threshold
from ripemap_vision.training.loop.fitting import Batch
from ripemap_vision.training.networks.detector import build_detector
from ripemap_vision.training.networks.quantization import to_litert
from ripemap_vision.training.recipes.augmentation import CROP_PX, CropMaker

STEPS_PER_EPOCH, LEAST_EPOCHS = 500, 3
VALIDATION_BATCHES, CALIBRATION_CROPS, THRESHOLD_PICTURES = 4, 256, 1000
# The search for the best score threshold starts here.
LOWEST_THRESHOLD = 0.1
# Scores this far from even mean nothing more, and would use up the heat map's 256 levels.
LOGIT_RANGE = (-6.0, 6.0)


@dataclass
class DetectorRecipe:
    """The `Recipe` of `train detector`.

    The loss is the quality focal loss on the heat map, plus an L1 loss on offset and radius near
    each centre. The learning rates and the weight decay are judgements.
    """

    start: list[NDArray] | Path
    """A detector's weights, or the file of an ImageNet backbone."""
    steps: int
    seed: int
    batch: int = 32
    weight_decay: float = 0.03

    def __post_init__(self) -> None:
        epochs = min(self.steps, max(LEAST_EPOCHS, self.steps // STEPS_PER_EPOCH))
        self.epoch_steps = [len(part) for part in np.array_split(range(self.steps), epochs)]
        self.learning_rate = 5e-3 if isinstance(self.start, Path) else 1e-3

    def build(self) -> keras.Model:
        return build_detector(load_file(self.start) if isinstance(self.start, Path) else self.start)

    def load(self, training: Sequence[BoxedFile], validation: Sequence[BoxedFile]) -> None:
        self._crops = CropMaker([file.load() for file in training])
        crops, random = CropMaker([file.load() for file in validation]), np.random.default_rng(0)
        self._validation = [_batch(crops, self.batch, random) for _ in range(VALIDATION_BATCHES)]

    def training_batches(self, size: int, random: np.random.Generator) -> Iterator[Batch]:
        while True:
            yield _batch(self._crops, size, random)

    def validation_batches(self) -> list[Batch]:
        return self._validation

    def measures(
        self, network: keras.Model, inputs: tf.Tensor, targets: tf.Tensor, training: bool
    ) -> dict[str, tf.Tensor]:
        outputs = network(tf.cast(inputs, tf.float32) * PIXEL_SCALE, training=training)
        heat, logits = targets[..., 0], outputs["heat"][..., 0]
        # Quality focal loss: cells that are already right count for little.
        missed = tf.square(tf.sigmoid(logits) - heat)
        heat_loss = missed * tf.nn.sigmoid_cross_entropy_with_logits(heat, logits)
        shape_error = tf.reduce_sum(tf.abs(outputs["shape"] - targets[..., 1:]), axis=-1)
        shape_loss = tf.where(heat > 0.3, heat * shape_error, 0.0)
        return {"loss": tf.reduce_sum(heat_loss + 0.1 * shape_loss) / inputs.shape[0]}


def _batch(crops: CropMaker, size: int, random: np.random.Generator) -> Batch:
    pixels, fruit = zip(*(crops.crop(random) for _ in range(size)), strict=True)
    return encode_pixels(np.stack(pixels)), np.stack([encode_fruit(f, CROP_PX) for f in fruit])


def package_detector(
    weights: list[NDArray], training: Sequence[BoxedFile], card: ModelCard
) -> ModelFile:
    """Quantize a trained detector to int8, choose its threshold, and give its model file.

    The threshold is chosen on training pictures, so that the validation scores stay unbiased.
    """
    sample = [file.load() for file in training[:: 1 + len(training) // THRESHOLD_PICTURES]]
    network = build_detector(weights)
    pairs = keras.Input((None, None, 6), batch_size=1)
    outputs = network(pairs)
    outputs["heat"] = keras.ops.clip(outputs["heat"], *LOGIT_RANGE)
    crops = _batch(CropMaker(sample), CALIBRATION_CROPS, np.random.default_rng(0))[0]
    # Black and white in the samples make the input's levels exactly those of `encode_pixels`.
    crops[0, 0, 0, :2] = -128, 127
    graph = to_litert(keras.Model(pairs, outputs), crops * np.float32(PIXEL_SCALE))
    permissive = Detector(ModelFile(card.model_copy(update={"threshold": LOWEST_THRESHOLD}), graph))
    threshold = best_threshold(permissive, [picture for picture in sample if picture.data_set])
    arrays = {f"{number:03}": array for number, array in enumerate(weights)}
    return ModelFile(card.model_copy(update={"threshold": threshold}), graph, arrays)
