"""Train a classifying network from scratch, on Spark's workers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from ripemap_app.training.job import TrainingJob
from ripemap_app.training.reporting import TrainingResult
from ripemap_common.errors import RipemapError
from ripemap_vision.training.data_sets.class_data import ClassesBy, load_classes


def train_network(
    job: TrainingJob,
    folders: Sequence[Path],
    *,
    by: ClassesBy | None,
    own_network: Path | None,
    preprocessing: Literal["photo", "ink"] | None,
    epochs: int,
    learning_rate: float,
    workers: int,
) -> TrainingResult:
    """Train LeNet-5, or the Keras model in `own_network`, and score it on held-out pictures."""
    if own_network and (own_network.suffix != ".keras" or not own_network.is_file()):
        raise RipemapError(f"{own_network}: not a .keras file; make one with model.save()")
    own_network = own_network and own_network.absolute()
    data = load_classes(folders, by, job.group_pattern, job.seed, job.skip)
    with job.quiet_tensorflow():
        from ripemap_app.training.workers import file_digest, trained
        from ripemap_vision.classifier import Classifier
        from ripemap_vision.model_file import ModelCard, ModelFile
        from ripemap_vision.runners import runner_of
        from ripemap_vision.training.evaluation.scoring import score_classes
        from ripemap_vision.training.recipes.classifier import NetworkRecipe

        recipe = NetworkRecipe.of(data, preprocessing, own_network, epochs, learning_rate, job.seed)
        if own_network:
            try:
                runner_of(recipe.graph()).run(np.zeros(recipe.shape, np.uint8))
            except Exception as error:
                raise RipemapError(
                    f"{own_network}: has a layer that LiteRT cannot run; replace it"
                ) from error
        held_out = [example.name for example in data.validation]
        identity = recipe, data.digest, held_out, own_network and file_digest(own_network)
        with trained(job, recipe, data.training, data.validation, workers, identity) as checkpoint:
            card = ModelCard(
                kind="classifier",
                labels=recipe.classes,
                preprocessing=recipe.preprocessing,
                **job.card_fields,
            )
            model = ModelFile(card, recipe.graph(checkpoint.weights))
            classifier, scored = Classifier(model), data.test or data.validation
            scores = [classifier.scores(example.picture()) for example in scored]
            scored_on = "test" if data.test else "validation"
            report = score_classes(scored_on, data.classes, scored, scores)
            return job.finish(model, report, epochs=checkpoint.history)
