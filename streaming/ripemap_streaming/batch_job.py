"""Examine a list of pictures in a Spark batch job, with the stream's own UDF and no Kafka."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql.functions import pandas_udf

from ripemap_common.errors import BadPhotoError, RipemapError
from ripemap_schemas.envelope import Envelope
from ripemap_schemas.examined import ExaminedPhoto
from ripemap_streaming.batch_inputs import BatchInput, fetch
from ripemap_streaming.failures import cause_of, own_failure_in
from ripemap_streaming.udf import ExamineUdf

# A long list is split into jobs, which bounds the driver's memory. The size is a judgement.
PICTURES_PER_CORE_PER_JOB = 128
FETCHED_AT_ONCE = 8


def examine_batch(
    spark: SparkSession,
    inputs: Sequence[BatchInput],
    examine: ExamineUdf,
    timeout_s: float,
) -> Iterator[ExaminedPhoto]:
    """Fetch and examine each picture, in order. One that cannot be fetched gets a `reason`.

    A fault of the machine ends the job with a `RipemapError` that gives its cause.
    """

    def fetch_one(location: str, is_file: bool) -> tuple[bytes | None, bytes | None]:
        try:
            return fetch(location, is_file, timeout_s), None
        except BadPhotoError as error:
            return None, Envelope(problem=str(error)[:1000]).to_header()

    @pandas_udf("picture binary, envelope binary")  # type: ignore[call-overload]
    def fetch_all(locations: pd.Series, are_files: pd.Series) -> pd.DataFrame:
        with ThreadPoolExecutor(FETCHED_AT_ONCE) as threads:
            fetched = list(threads.map(fetch_one, locations, are_files))
        return pd.DataFrame(fetched, columns=["picture", "envelope"], dtype=object)

    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", FETCHED_AT_ONCE)
    step = PICTURES_PER_CORE_PER_JOB * spark.sparkContext.defaultParallelism
    for start in range(0, len(inputs), step):
        listed = spark.createDataFrame(pd.DataFrame(inputs[start : start + step]))
        fetched = listed.select(fetch_all("location", "is_file").alias("got")).select("got.*")
        try:
            rows = examine.over(fetched).toArrow().to_pylist()
        except (PySparkException, Py4JError) as error:
            own = own_failure_in(error)
            raise own.error if own else RipemapError(f"Spark stopped: {cause_of(error)}") from error
        for row in rows:
            yield ExaminedPhoto(**row["examined"])
