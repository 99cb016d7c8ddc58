"""Train a classifying network or a detector. This imports TensorFlow."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ripemap_app.training.job import Job
from ripemap_app.training.workers import trained
from ripemap_common.errors import RipemapError
from ripemap_vision.classifier import Classifier
from ripemap_vision.detector import Detector
from ripemap_vision.model_file import FRUIT, ModelCard, ModelFile
from ripemap_vision.runners import runner_of
from ripemap_vision.training.data_sets.box_data import BoxData, BoxedFile
from ripemap_vision.training.data_sets.class_data import ClassData
from ripemap_vision.training.evaluation.box_scoring import score_detector
from ripemap_vision.training.evaluation.scoring import score_classes
from ripemap_vision.training.recipes.classifier import NetworkRecipe
from ripemap_vision.training.recipes.detector import DetectorRecipe, package_detector


def train_network(job: Job, data: ClassData, recipe: NetworkRecipe, workers: int) -> None:
    own = recipe.own_network
    if own:
        try:
            runner_of(recipe.graph()).run(np.zeros(recipe.shape, np.uint8))
        except Exception as error:
            raise RipemapError(f"{own}: has a layer that LiteRT cannot run; replace it") from error
    held_out = [example.name for example in data.validation]
    identity = recipe, data.digest, held_out, own and _digest(own)
    with trained(job, recipe, data.training, data.validation, workers, identity) as checkpoint:
        model = ModelFile(_card(job, recipe), recipe.graph(checkpoint.weights))
        classifier, scored = Classifier(model), data.test or data.validation
        scores = [classifier.scores(example.picture()) for example in scored]
        report = score_classes("test" if data.test else "validation", data.classes, scored, scores)
        job.finish(model, report, epochs=checkpoint.history)


def _card(job: Job, recipe: NetworkRecipe) -> ModelCard:
    return ModelCard(
        kind="classifier",
        labels=recipe.classes,
        preprocessing=recipe.preprocessing,
        **job.card_fields,
    )


def train_detector(
    job: Job,
    data: BoxData,
    ground: Sequence[BoxedFile],
    start: Path,
    recipe: DetectorRecipe,
    counts: str | None,
    workers: int,
) -> None:
    training = [*data.training, *ground]
    labels = [(file.path, file.path.stat().st_size, file.boxes.tolist()) for file in training]
    identity = recipe.steps, recipe.seed, recipe.learning_rate, _digest(start), labels
    with trained(job, recipe, training, data.validation, workers, identity) as checkpoint:
        card = ModelCard(
            kind="detector", labels=[counts or FRUIT], counts=counts, **job.card_fields
        )
        model = package_detector(checkpoint.weights, training, card)
        report = score_detector(Detector(model), data.validation)
        job.finish(
            model, report, counts=counts, threshold=model.card.threshold, epochs=checkpoint.history
        )


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
