"""Do transfer learning in Spark ML: extract pictures' features, and fit a head to them."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pyspark import SparkFiles
from pyspark.ml.classification import (
    LogisticRegression,
    LogisticRegressionModel,
    RandomForestClassificationModel,
    RandomForestClassifier,
)
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql.functions import pandas_udf

from ripemap_common.errors import BadPhotoError
from ripemap_common.files import read_picture_file
from ripemap_streaming.batch_inputs import file_at
from ripemap_streaming.udf import send_to_executors
from ripemap_vision.classifier import COLOUR_FEATURES, Classifier
from ripemap_vision.decoding import DecodedImage
from ripemap_vision.heads import Head
from ripemap_vision.model_file import read_model

HeadName = Literal["logistic", "forest"]
# This is the logistic regression's L2 penalty. It and the forest's size are judgements.
PENALTY = 0.02
FILES_PER_TASK = 64
TREES, DEPTH = 100, 12


def features_udf(spark: SparkSession, model: Path, colours: bool) -> Callable[[Column], Column]:
    """Make a UDF from a picture's bytes to its features; null if it cannot be read."""
    (name,), kept = send_to_executors(spark, [model]), slice(None if colours else -COLOUR_FEATURES)

    def features(data: bytes | None) -> np.ndarray | None:
        try:
            return _classifier(name).features(DecodedImage(data or b""))[kept]
        except BadPhotoError:
            return None

    def featurize(pictures: pd.Series) -> pd.Series:
        return pd.Series([features(data) for data in pictures], dtype=object)

    return pandas_udf("array<float>")(featurize)  # type: ignore[call-overload]


@cache
def _classifier(name: str) -> Classifier:
    return Classifier(read_model(Path(SparkFiles.get(name))))


def read_files(spark: SparkSession, paths: Sequence[Path], **columns: Sequence) -> DataFrame:
    """Make a DataFrame of files, with `number`, `location`, `content` and the given columns.

    Each executor reads its own files.
    """

    def read(locations: pd.Series) -> pd.Series:
        return pd.Series([read_picture_file(file_at(each)) for each in locations], dtype=object)

    listed = {"number": range(len(paths)), "location": [p.as_uri() for p in paths], **columns}
    # With a slice a core, Spark deals them out by the 1,024, and one core ends long after another.
    slices = max(spark.sparkContext.defaultParallelism, len(paths) // FILES_PER_TASK)
    rows = spark.sparkContext.parallelize(list(zip(*listed.values(), strict=True)), slices)
    content = pandas_udf("binary")(read)("location")  # type: ignore[call-overload]
    return spark.createDataFrame(rows, list(listed)).withColumn("content", content)


def head_estimator(name: HeadName, seed: int) -> LogisticRegression | RandomForestClassifier:
    """Give the Spark ML estimator for a head: logistic regression or a random forest."""
    if name == "forest":
        return RandomForestClassifier(numTrees=TREES, maxDepth=DEPTH, seed=seed)
    return LogisticRegression(family="multinomial", regParam=PENALTY, maxIter=60, tol=1e-4)


def head_arrays(
    spark: SparkSession,
    fitted: LogisticRegressionModel | RandomForestClassificationModel,
    scratch: Path,
) -> Head:
    """Convert a fitted head to plain arrays, so that it runs without a JVM."""
    if isinstance(fitted, LogisticRegressionModel):
        return {
            "weights": fitted.coefficientMatrix.toArray().astype(np.float32),
            "bias": fitted.interceptVector.toArray().astype(np.float32),
        }
    # Only its saved form shows a forest's leaves to Python.
    fitted.write().overwrite().save(str(scratch))
    rows = spark.read.parquet(str(scratch / "data")).select("treeID", "nodeData.*").collect()
    rows.sort(key=lambda node: (node.treeID, node.id))
    roots = np.flatnonzero([node.id == 0 for node in rows])
    counts = np.array([node.impurityStats for node in rows])
    children = [(n.leftChild, n.rightChild) if n.leftChild >= 0 else (n.id, n.id) for n in rows]
    return {
        "roots": roots,
        "feature": np.array([max(node.split.featureIndex, 0) for node in rows]),
        "threshold": np.array([(n.split.leftCategoriesOrThreshold or [0.0])[0] for n in rows]),
        "children": np.array(children) + roots[[node.treeID for node in rows], None],
        "shares": (counts / counts.sum(axis=1, keepdims=True).clip(1e-9)).astype(np.float32),
    }
