"""Train a classifier by transfer learning: a Spark ML head on Inception V3's features."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.functions import vector_to_array

from ripemap_app.models import INCEPTION, model_of_kind
from ripemap_app.progress import SILENT, Progress
from ripemap_app.training.featurizer import InceptionFeaturizer
from ripemap_app.training.job import TrainingJob
from ripemap_app.training.reporting import TrainingResult
from ripemap_common.errors import RipemapError
from ripemap_common.words import counted
from ripemap_streaming.transfer_learning import HeadName, head_arrays, head_estimator, read_files
from ripemap_vision.heads import probabilities
from ripemap_vision.model_file import ModelCard, ModelFile, read_model
from ripemap_vision.training.data_sets.class_data import ClassesBy, load_classes
from ripemap_vision.training.evaluation.scoring import score_classes

SPARK_SETTINGS = {
    # Here the JVM does arithmetic, so it needs its optimising compiler.
    "spark.driver.extraJavaOptions": "-XX:+UseSerialGC -XX:-UsePerfData",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "4",
}


def train_classifier(
    job: TrainingJob,
    folders: Sequence[Path],
    *,
    by: ClassesBy | None,
    heads: Sequence[HeadName],
    weights: Path | None,
    pipeline_folder: Path | None,
    progress: Progress = SILENT,
) -> TrainingResult:
    """Fit and score each head, and keep the first. `pipeline_folder` gets its `PipelineModel`."""
    if pipeline_folder and pipeline_folder.exists():
        raise RipemapError(f"{pipeline_folder}: exists already; --save-pipeline names a new folder")
    data = load_classes(folders, by, job.group_pattern, job.seed, job.skip)
    if not isinstance(data.training[0].source, Path):
        raise RipemapError(f"{folders[0]}: holds arrays, which are for `ripemap train network`")
    if weights:
        # The featurizer looks here, so that a saved pipeline holds no path of this machine.
        os.environ["RIPEMAP_WEIGHTS"] = str(weights)
    inception = model_of_kind(INCEPTION, "classifier", weights)
    training = data.training + data.validation if data.test else data.training
    held_out = data.test or data.validation
    examples, featurizer = training + held_out, InceptionFeaturizer(colours=True)
    numbers = {name: float(number) for number, name in enumerate(data.classes)}
    with job.spark(SPARK_SETTINGS) as (spark, scratch):
        with progress.waiting(f"Finding the features of {counted(len(examples), 'picture')}"):
            pictures = read_files(
                spark,
                [cast(Path, example.source) for example in examples],
                label=[numbers[example.label] for example in examples],
            )
            features = featurizer.transform(pictures).select("number", "label", "features")
            # Kept, so that they are computed once however many heads there are.
            features = features.localCheckpoint().coalesce(spark.sparkContext.defaultParallelism)
        with progress.waiting("Fitting"):
            learnt = features.where(features.number < len(training))
            fitted = {h: Pipeline(stages=[head_estimator(h, job.seed)]).fit(learnt) for h in heads}
            arrays = {h: head_arrays(spark, fitted[h].stages[0], scratch / h) for h in heads}  # type: ignore[arg-type]
            unseen = features.where(features.number >= len(training))
            rows = sorted(unseen.select("number", vector_to_array(features.features)).collect())
            if pipeline_folder:
                whole = PipelineModel([featurizer, *fitted[heads[0]].stages])
                whole.write().overwrite().save(str(pipeline_folder.absolute()))
    vectors = np.array([row[1] for row in rows], np.float32)
    reports = {
        name: score_classes(
            "test" if data.test else "held-out",
            data.classes,
            held_out,
            [probabilities(head, vector) for vector in vectors],
        )
        for name, head in arrays.items()
    }
    card = ModelCard(kind="classifier", labels=data.classes, **job.card_fields)
    model = ModelFile(card, read_model(inception).graph, arrays[heads[0]])
    return job.finish(model, reports[heads[0]], heads={h: reports[h].accuracy for h in heads})
