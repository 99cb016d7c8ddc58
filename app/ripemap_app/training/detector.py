"""Train a detector on pictures with boxes, on Spark's workers."""

import logging
from collections.abc import Sequence
from pathlib import Path

from ripemap_app.models import model_of_kind
from ripemap_app.training.counts import choose, counts_of, describe
from ripemap_app.training.job import TrainingJob
from ripemap_app.training.reporting import TrainingResult
from ripemap_schemas.examined import FRUIT
from ripemap_vision import pretrained
from ripemap_vision.model_file import ModelCard, read_model
from ripemap_vision.training.data_sets.box_data import load_ground, split_boxes
from ripemap_vision.training.data_sets.box_listing import classes_in, list_boxes

log = logging.getLogger(__name__)
IMAGENET = "imagenet"
# The built-in detector had 24,000 steps. The number for fine-tuning is a judgement.
FINE_TUNING_STEPS, STEPS_FROM_IMAGENET = 2000, 24_000


def train_detector(
    job: TrainingJob,
    folders: Sequence[Path],
    *,
    start: str,
    steps: int | None,
    negatives: Sequence[Path],
    counts: str | None,
    classes: Sequence[str],
    weights: Path | None,
    workers: int,
) -> TrainingResult:
    """Train on YOLO or COCO data sets, and score the detector on held-out pictures.

    `start` is a detector to fine-tune, or "imagenet". `negatives` are photos with no fruit.
    `counts` and `classes` overrule what the names of the data's classes suggest.
    """
    listing = list_boxes(folders, job.skip)
    names = classes_in(listing)
    choice = choose(names, None if counts is None else counts_of(counts), classes)
    data = split_boxes(listing, choice.classes, job.group_pattern, job.seed, job.skip)
    log.info(describe(choice, names))
    training = [*data.training, *(load_ground(negatives, job.skip) if negatives else [])]
    if start == IMAGENET:
        origin, arrays = pretrained.fetch(pretrained.MOBILENET, weights), None
    else:
        origin = model_of_kind(start, "detector")
        arrays = read_model(origin).weights
    steps = steps or (FINE_TUNING_STEPS if arrays else STEPS_FROM_IMAGENET)
    with job.quiet_tensorflow():
        from ripemap_app.training.workers import file_digest, trained
        from ripemap_vision.detector import Detector
        from ripemap_vision.training.evaluation.box_scoring import score_detector
        from ripemap_vision.training.recipes.detector import DetectorRecipe, package_detector

        recipe = DetectorRecipe(arrays or origin.absolute(), steps, job.seed)
        labels = [(file.path, file.path.stat().st_size, file.boxes.tolist()) for file in training]
        identity = recipe.steps, recipe.seed, recipe.learning_rate, file_digest(origin), labels
        with trained(job, recipe, training, data.validation, workers, identity) as checkpoint:
            card = ModelCard(
                kind="detector",
                labels=[choice.counts or FRUIT],
                counts=choice.counts,
                **job.card_fields,
            )
            model = package_detector(checkpoint.weights, training, card)
            return job.finish(
                model,
                score_detector(Detector(model), data.validation),
                counts=choice.counts,
                threshold=model.card.threshold,
                epochs=checkpoint.history,
            )
