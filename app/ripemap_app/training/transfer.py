"""Train a classifier on Inception V3's features, as a Spark ML pipeline."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.functions import vector_to_array

from ripemap.ml import InceptionFeaturizer
from ripemap.output import console, counted
from ripemap_app.training.job import Job
from ripemap_streaming.transfer_learning import HeadName, head_arrays, head_estimator, read_files
from ripemap_vision.heads import probabilities
from ripemap_vision.model_file import ModelCard, ModelFile, read_model
from ripemap_vision.training.data_sets.class_data import ClassData
from ripemap_vision.training.evaluation.scoring import score_classes

SETTINGS = {
    # Here the JVM does arithmetic, so it needs its optimising compiler.
    "spark.driver.extraJavaOptions": "-XX:+UseSerialGC -XX:-UsePerfData",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "4",
}


def train_classifier(
    job: Job, data: ClassData, inception: Path, heads: Sequence[HeadName], pipeline: Path | None
) -> None:
    """The first head is kept; the others are only scored."""
    training = data.training + data.validation if data.test else data.training
    held_out = data.test or data.validation
    examples, featurizer = training + held_out, InceptionFeaturizer(colours=True)
    numbers = {name: float(number) for number, name in enumerate(data.classes)}
    with (
        job.spark(SETTINGS) as (spark, scratch),
        console.status(f"Finding the features of {counted(len(examples), 'picture')}") as status,
    ):
        pictures = read_files(
            spark,
            [cast(Path, example.source) for example in examples],
            label=[numbers[example.label] for example in examples],
        )
        features = featurizer.transform(pictures).select("number", "label", "features")
        # Kept, so that they are computed once however many heads there are.
        features = features.localCheckpoint().coalesce(spark.sparkContext.defaultParallelism)
        status.update("Fitting")
        learnt = features.where(features.number < len(training))
        fitted = {h: Pipeline(stages=[head_estimator(h, job.seed)]).fit(learnt) for h in heads}
        arrays = {h: head_arrays(spark, fitted[h].stages[0], scratch / h) for h in heads}  # type: ignore[arg-type]
        unseen = features.where(features.number >= len(training))
        rows = sorted(unseen.select("number", vector_to_array(features.features)).collect())
        if pipeline:
            whole = PipelineModel([featurizer, *fitted[heads[0]].stages])
            whole.write().overwrite().save(str(pipeline.absolute()))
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
    job.finish(model, reports[heads[0]], heads={h: reports[h].accuracy for h in heads})
