"""The pandas UDF that turns pictures into evidence, in the stream and in batch jobs."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import pandas as pd
from pyspark import SparkFiles
from pyspark.sql import Column, SparkSession
from pyspark.sql.functions import pandas_udf

from ripemap_schemas.evidence import Evidence
from ripemap_streaming.examining import Examiner, Settings
from ripemap_streaming.spark_types import struct_of


def ship(spark: SparkSession, models: Sequence[Path]) -> tuple[str, ...]:
    """Send files to the executors. Returns the names that `SparkFiles` has them under."""
    for path in models:
        # A Spark Connect session is of another class, and has no context.
        if isinstance(spark, SparkSession):
            spark.sparkContext.addFile(str(path.absolute()))
        else:
            spark.addArtifact(str(path.absolute()), file=True)
    return tuple(path.name for path in models)


def examine_udf(
    spark: SparkSession, models: Sequence[Path], settings: Settings
) -> Callable[[Column, Column], Column]:
    """The UDF takes a picture's bytes and its envelope's."""
    names = ship(spark, models)

    def examine(pictures: pd.Series, envelopes: pd.Series) -> pd.DataFrame:
        examiner = _examiner(names, settings)
        evidence = map(examiner.examine, pictures, envelopes)
        return pd.DataFrame([each.model_dump() for each in evidence], dtype=object)

    return pandas_udf(struct_of(Evidence))(examine)  # type: ignore[call-overload]


@cache
def _examiner(model_names: tuple[str, ...], settings: Settings) -> Examiner:
    """A worker outlives its tasks, so it loads the models once."""
    return Examiner([Path(SparkFiles.get(name)) for name in model_names], settings)
