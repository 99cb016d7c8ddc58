"""Print the seconds of Spark's shortest micro-batch with a pandas UDF and `foreachBatch`."""

import os
import statistics
import sys
import time
from tempfile import TemporaryDirectory

import pandas as pd
from pyspark.sql import SparkSession
from pyspark.sql.functions import pandas_udf
from pyspark.sql.types import LongType

BATCHES = 40


@pandas_udf(LongType())
def same(values: pd.Series) -> pd.Series:
    return values


os.environ["PYSPARK_PYTHON"] = sys.executable
builder = SparkSession.builder.config("spark.driver.host", "127.0.0.1")
spark = builder.config("spark.ui.enabled", "false").getOrCreate()
rows = spark.readStream.format("rate-micro-batch").options(rowsPerBatch=1, numPartitions=1).load()
with TemporaryDirectory() as checkpoint:
    writer = rows.select(same("value")).writeStream.option("checkpointLocation", checkpoint)
    query = writer.foreachBatch(lambda batch, _: batch.collect()).start()
    while len(query.recentProgress) < BATCHES:
        time.sleep(1)
    query.stop()
print(
    statistics.median(p.durationMs["triggerExecution"] for p in query.recentProgress[-20:]) / 1000
)
