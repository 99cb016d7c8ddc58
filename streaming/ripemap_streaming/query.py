"""The Structured Streaming query: Kafka, one UDF, and a sink that records the evidence."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql

from ripemap_schemas.envelope import ENVELOPE_HEADER
from ripemap_schemas.evidence import Arrival

PHOTOS_PER_CORE_PER_BATCH = 32
FETCH_BYTES = 8 * 2**20


def batch_photos(spark: SparkSession) -> int:
    return PHOTOS_PER_CORE_PER_BATCH * spark.sparkContext.defaultParallelism


def read_photos(
    spark: SparkSession, bootstrap: str, topic: str, start: Mapping[int, int]
) -> DataFrame:
    options = {
        "kafka.bootstrap.servers": bootstrap,
        "subscribe": topic,
        "startingOffsets": json.dumps({topic: start}),
        "includeHeaders": "true",
        "maxOffsetsPerTrigger": str(batch_photos(spark)),
        # One drone writes to one partition; this spreads it over all cores.
        "minPartitions": str(spark.sparkContext.defaultParallelism),
        # Kafka always hands over one message, however large, so this bounds memory only.
        "kafka.max.partition.fetch.bytes": str(FETCH_BYTES),
        "kafka.fetch.max.bytes": str(FETCH_BYTES),
        "kafka.fetch.max.wait.ms": "20",
        "kafka.receive.buffer.bytes": "-1",
    }
    return spark.readStream.format("kafka").options(**options).load()


class PhotoQuery:
    """Runs from the moment it is made. `sink` must have committed its batch when it returns."""

    def __init__(
        self,
        photos: DataFrame,
        examine: Callable[[Column, Column], Column],
        sink: Callable[[list[Arrival]], None],
        checkpoint: Path,
    ) -> None:
        self._sink = sink
        self._sink_error: Exception | None = None
        ours = sql.filter("headers", lambda header: header["key"] == ENVELOPE_HEADER)
        envelope = sql.try_element_at(ours, sql.lit(-1))["value"]
        arrivals = photos.select(
            "topic",
            "partition",
            "offset",
            "key",
            sql.col("timestamp").cast("double").alias("sent_at"),
            examine(sql.col("value"), envelope).alias("evidence"),
        )
        writer = arrivals.writeStream.option("checkpointLocation", str(checkpoint))
        self._query = writer.foreachBatch(self._write).start()

    def _write(self, batch: DataFrame, _batch_id: int) -> None:
        # Each action runs the UDF again, so there is only this one.
        rows = [row.asDict(recursive=True) for row in batch.collect()]
        try:
            self._sink([Arrival(**row, drone=_text(row["key"])) for row in rows])
        except Exception as error:
            self._sink_error = error
            raise

    def check(self) -> None:
        """Raise whatever stopped the query."""
        if self._sink_error:
            raise self._sink_error
        if error := self._query.exception():
            raise error

    def offsets_done(self) -> dict[int, int]:
        """By partition, the first offset that no finished batch has covered."""
        progress = self._query.lastProgress
        offsets = progress and json.loads(progress.json)["sources"][0]["endOffset"]
        return {int(p): o for topic in (offsets or {}).values() for p, o in topic.items()}

    def stop(self) -> None:
        self._query.stop()


def _text(key: bytes | None) -> str | None:
    return key[:200].decode(errors="replace") if key else None
