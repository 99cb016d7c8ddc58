"""Run the Spark ML pipeline of `train classifier` on float Keras. Prints its accuracy."""

import io
import os
import sys

import numpy as np
import pandas as pd
from PIL import Image
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import StringIndexer
from pyspark.ml.functions import array_to_vector
from pyspark.sql import SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.types import ArrayType, FloatType


@sql.pandas_udf(ArrayType(FloatType()))
def featurize(jpegs: pd.Series) -> pd.Series:
    import builtins

    if not hasattr(builtins, "inception"):
        import tensorflow as tf
        from safetensors.numpy import load_file

        from ripemap_vision import pretrained
        from ripemap_vision.training.networks.inception import build_inception

        tf.config.threading.set_intra_op_parallelism_threads(1)
        tf.config.threading.set_inter_op_parallelism_threads(1)
        builtins.inception = build_inception(
            load_file(pretrained.fetch(pretrained.INCEPTION, None))
        )
    pictures = [Image.open(io.BytesIO(jpeg)).convert("RGB").resize((299, 299)) for jpeg in jpegs]
    return pd.Series(list(builtins.inception.predict(np.stack(pictures), verbose=0)["features"]))


os.environ["PYSPARK_PYTHON"] = sys.executable
spark = (
    SparkSession.builder.config("spark.driver.memory", "3g")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.ui.enabled", "false")
    .config("spark.sql.execution.arrow.maxRecordsPerBatch", 32)
    .getOrCreate()
)
reader = spark.read.options(recursiveFileLookup=True, pathGlobFilter="*.jpg")
files = reader.format("binaryFile").load(sys.argv[1:])
names = sql.regexp_extract("path", "|".join(sys.argv[1:]), 0).alias("name")
features = files.coalesce(spark.sparkContext.defaultParallelism).select(
    names, array_to_vector(featurize("content")).alias("features")
)
features = features.cache()
features = StringIndexer(inputCol="name", outputCol="label").fit(features).transform(features)
training, held_out = features.randomSplit([0.9, 0.1], seed=0)
fitted = LogisticRegression(family="multinomial", regParam=0.02, maxIter=60, tol=1e-4).fit(training)
print(fitted.evaluate(held_out).accuracy)
