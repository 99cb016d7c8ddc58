"""Wrap the `Examiner` as a pandas UDF, for the stream and for batch jobs."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

import pandas as pd
from pyspark import SparkFiles, TaskContext
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.types import StructType

from ripemap_common.errors import RipemapError
from ripemap_schemas.examined import ExaminedPhoto
from ripemap_streaming.examining import Examiner, ExaminerOptions
from ripemap_streaming.failures import PARTITION_NOTE
from ripemap_streaming.spark_types import struct_of


def send_to_executors(spark: SparkSession, files: Sequence[Path]) -> tuple[str, ...]:
    """Send files to the executors, and give the names that `SparkFiles` has them under."""
    # Spark follows a link, and keeps the name at its end.
    files = [path.resolve() for path in files]
    for path in files:
        # A Spark Connect session is of another class, and has no context.
        if isinstance(spark, SparkSession):
            spark.sparkContext.addFile(str(path))
        else:
            spark.addArtifact(str(path), file=True)
    return tuple(path.name for path in files)


class ExamineUdf:
    """Sends the models to the executors, and examines a DataFrame's pictures there.

    Ripemap's own jobs use `over`. `as_column` is for DataFrames that users bring.
    """

    def __init__(
        self,
        spark: SparkSession,
        models: Sequence[Path],
        options: ExaminerOptions,
        float_weights: Path | None = None,
    ) -> None:
        self._examiner_arguments = (
            send_to_executors(spark, models),
            options,
            *send_to_executors(spark, [float_weights] if float_weights else []),
        )

    def as_column(self, picture: Column, envelope: Column) -> Column:
        """Give a column of `ExaminedPhoto` structs, from columns of JPEGs and envelopes.

        This is slower than `over`, but `examine_photos` needs it. `over` takes every other column
        through pandas, which can change a user's values (a large integer beside a null becomes a
        float), and it reserves names that a user's columns may have.
        """

        def examine(pictures: pd.Series, envelopes: pd.Series) -> pd.DataFrame:
            examined = _examined(_examiner(*self._examiner_arguments), pictures, envelopes)
            return pd.DataFrame(examined, dtype=object)

        return sql.pandas_udf(struct_of(ExaminedPhoto))(examine)(picture, envelope)  # type: ignore[call-overload]

    def over(self, messages: DataFrame) -> DataFrame:
        """Put a column `examined` in place of the columns `picture` and `envelope`.

        It uses `mapInPandas`. To join the result of `as_column` to its rows, Spark would copy each
        picture five more times.
        """
        kept = messages.drop("picture", "envelope").schema

        def examine(frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            rows, examined = [], []
            for frame in frames:
                examiner = _examiner(*self._examiner_arguments)
                try:
                    examined += _examined(examiner, frame.pop("picture"), frame.pop("envelope"))
                except RipemapError as error:
                    # A task reads one partition, which the driver can then leave unread.
                    if "partition" in frame:
                        error.add_note(f"{PARTITION_NOTE} {frame['partition'].iloc[0]}")
                    raise
                rows.append(frame)
            # Pictures come one by one, but converting what is small costs less all at once.
            if rows:
                yield pd.concat(rows, ignore_index=True).assign(examined=examined)

        return messages.mapInPandas(
            examine, StructType([*kept]).add("examined", struct_of(ExaminedPhoto))
        )

    def warm_up(self, spark: SparkSession, tasks: int) -> None:
        """Have each worker load the models. Spark ends one that has been idle for a minute."""
        nothing = sql.lit(None).cast("binary")
        blanks = spark.range(tasks, numPartitions=tasks).select(
            nothing.alias("picture"), nothing.alias("envelope")
        )
        self.over(blanks).toArrow()


def _examined(examiner: Examiner, pictures: pd.Series, envelopes: pd.Series) -> list[dict]:
    return [each.model_dump() for each in examiner.examine_all(pictures, envelopes)]


@cache
def _examiner(
    models: tuple[str, ...], options: ExaminerOptions, float_weights: str | None = None
) -> Examiner:
    """Load the models, once for each worker process, which outlives its tasks."""
    if (task := TaskContext.get()) and (gpu := task.resources().get("gpu")):
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.addresses)
    weights = Path(SparkFiles.get(float_weights)) if float_weights else None
    return Examiner([Path(SparkFiles.get(name)) for name in models], options, weights)
