"""Start a Spark session and run one pandas UDF. The caller times the whole script."""

import os
import sys

import pandas as pd
from pyspark.sql import SparkSession
from pyspark.sql.functions import pandas_udf
from pyspark.sql.types import LongType


@pandas_udf(LongType())
def same(numbers: pd.Series) -> pd.Series:
    return numbers


os.environ["PYSPARK_PYTHON"] = sys.executable
spark = SparkSession.builder.config("spark.driver.host", "127.0.0.1").getOrCreate()
print(len(spark.range(2).select(same("id")).collect()))
spark.stop()
