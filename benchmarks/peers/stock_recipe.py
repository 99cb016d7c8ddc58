"""Label photos the usual way: a Spark pandas UDF, a full decode and Keras `predict`.

Prints photos a second.
"""

import io
import os
import sys
import time

import numpy as np
import pandas as pd
from PIL import Image
from pyspark.sql import SparkSession
from pyspark.sql.functions import pandas_udf
from pyspark.sql.types import ArrayType, IntegerType


@pandas_udf(ArrayType(IntegerType()))
def top_five(jpegs: pd.Series) -> pd.Series:
    import builtins

    if not hasattr(builtins, "inception"):
        import keras
        import tensorflow as tf

        tf.config.threading.set_intra_op_parallelism_threads(1)
        tf.config.threading.set_inter_op_parallelism_threads(1)
        builtins.inception = keras.applications.InceptionV3(weights=None)
    pictures = [Image.open(io.BytesIO(jpeg)).convert("RGB").resize((299, 299)) for jpeg in jpegs]
    scores = builtins.inception.predict(np.stack(pictures) / 127.5 - 1, verbose=0)
    return pd.Series(list(np.argsort(-scores)[:, :5]))


os.environ["PYSPARK_PYTHON"] = sys.executable
spark = (
    SparkSession.builder.config("spark.driver.memory", "3g")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.ui.enabled", "false")
    .config("spark.sql.execution.arrow.maxRecordsPerBatch", 16)
    .getOrCreate()
)
files = spark.read.format("binaryFile").load(sys.argv[1])
cores = spark.sparkContext.defaultParallelism
files.limit(4 * cores).repartition(cores).select(top_five("content")).collect()
started = time.perf_counter()
count = len(files.coalesce(cores).select(top_five("content")).collect())
print(count / (time.perf_counter() - started))
