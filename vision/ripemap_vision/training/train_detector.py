"""From YOLO data sets to a detector's model file."""

from collections.abc import Callable, Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from safetensors.numpy import load_file

from ripemap_vision.detector import Detector
from ripemap_vision.fruit_grid import PIXEL_SCALE
from ripemap_vision.model_file import ModelCard, ModelFile
from ripemap_vision.picture import Pixels
from ripemap_vision.training.augment import CropMaker
from ripemap_vision.training.boxes import DataSet, best_threshold, score_detector
from ripemap_vision.training.detector_network import build_detector
from ripemap_vision.training.fit_detector import fit_detector, make_batch

CALIBRATION_BATCHES = 8
LOWEST_THRESHOLD = 0.1
THRESHOLD_PICTURES_PER_SET = 400
# Scores this far from even mean nothing more, and would use up the heat map's 256 levels.
LOGIT_RANGE = (-6.0, 6.0)


def train_detector(
    sets: Sequence[DataSet],
    ground: Sequence[Pixels],
    backbone: Path,
    card: ModelCard,
    steps: int,
    seed: int,
    on_step: Callable[[float], None],
) -> ModelFile:
    keras.utils.set_random_seed(seed)
    network = build_detector(load_file(backbone))
    crops = CropMaker([data.training for data in sets], ground, seed)
    fit_detector(network, crops, steps, on_step)
    return package_detector(network, crops, sets, card)


def package_detector(
    network: keras.Model, crops: CropMaker, sets: Sequence[DataSet], card: ModelCard
) -> ModelFile:
    """The threshold is chosen on training pictures, so the validation scores choose nothing."""
    graph = _to_int8(network, crops)
    eager = Detector(ModelFile(card.model_copy(update={"threshold": LOWEST_THRESHOLD}), graph))
    sample = [
        p
        for data in sets
        for p in data.training[:: 1 + len(data.training) // THRESHOLD_PICTURES_PER_SET]
    ]
    card = card.model_copy(update={"threshold": best_threshold(eager, sample)})
    detector = Detector(ModelFile(card, graph))
    scores = {
        data.name: score_detector(detector, data.validation) for data in sets if data.validation
    }
    return ModelFile(card.model_copy(update={"scores": scores}), graph)


def _to_int8(network: keras.Model, crops: CropMaker) -> bytes:
    pairs = keras.Input((None, None, 6), batch_size=1)
    outputs = network(pairs)
    outputs["heat"] = keras.ops.clip(outputs["heat"], *LOGIT_RANGE)
    samples = np.concatenate([make_batch(crops)[0] for _ in range(CALIBRATION_BATCHES)])
    # Black and white in the samples make the input's levels exactly those of `encode_pixels`.
    samples[0, 0, 0, :2] = -128, 127
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(pairs, outputs))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: (
        [s[None] * np.float32(PIXEL_SCALE)] for s in samples
    )
    converter.inference_input_type = converter.inference_output_type = tf.int8
    return converter.convert()
