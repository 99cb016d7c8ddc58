"""Build and run the Structured Streaming query: from Kafka, through one UDF, to a sink."""

import json
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from ripemap_schemas.envelope import ENVELOPE_HEADER
from ripemap_schemas.kafka_settings import KafkaSettings
from ripemap_streaming.udf import ExamineUdf

# Larger batches spread Spark's overhead, and smaller ones reach the map sooner. A judgement.
PHOTOS_PER_CORE_PER_BATCH = 32
FETCH_BYTES = 8 * 2**20


def read_photos(
    spark: SparkSession,
    kafka: KafkaSettings,
    topic: str,
    start: Mapping[int, int],
    cores: int,
    unread: Collection[int] = (),
) -> DataFrame:
    """Stream a topic's messages from the offsets in `start`, skipping `unread` partitions."""
    start = {partition: offset for partition, offset in start.items() if partition not in unread}
    client = {
        **kafka.java_options(),
        # Kafka always hands over one message, however large, so this bounds memory only.
        "max.partition.fetch.bytes": str(FETCH_BYTES),
        "fetch.max.bytes": str(FETCH_BYTES),
        "fetch.max.wait.ms": "20",
        "receive.buffer.bytes": "-1",
    }
    options = {
        **{f"kafka.{key}": value for key, value in client.items()},
        **({"assign": json.dumps({topic: list(start)})} if unread else {"subscribe": topic}),
        "startingOffsets": json.dumps({topic: start}),
        "includeHeaders": "true",
        "maxOffsetsPerTrigger": str(PHOTOS_PER_CORE_PER_BATCH * cores),
        # One drone writes to one partition; this spreads it over all cores.
        "minPartitions": str(cores),
    }
    return spark.readStream.format("kafka").options(**options).load()


class PhotoQuery:
    """The running query, which examines each photo and hands each batch to `sink`.

    It starts when it is made. `sink` must have committed its batch by the time it returns.
    """

    def __init__(
        self,
        photos: DataFrame,
        examine: ExamineUdf,
        sink: Callable[[DataFrame], None],
        checkpoint: Path,
    ) -> None:
        self._sink = sink
        self._sink_error: Exception | None = None
        ours = sql.filter("headers", lambda header: header["key"] == ENVELOPE_HEADER)
        envelope = sql.try_element_at(ours, sql.lit(-1))["value"]
        messages = photos.select(
            "topic",
            "partition",
            "offset",
            "key",
            sql.col("timestamp").cast("double").alias("sent_at"),
            sql.col("value").alias("picture"),
            envelope.alias("envelope"),
        )
        writer = examine.over(messages).writeStream.option(
            "checkpointLocation", f"file:{checkpoint}"
        )
        self._query = writer.foreachBatch(self._write).start()

    def _write(self, batch: DataFrame, _batch_id: int) -> None:
        try:
            self._sink(batch)
        except Exception as error:
            self._sink_error = error
            raise

    def check(self) -> None:
        """Raise whatever stopped the query."""
        if error := self._sink_error or self._query.exception():
            raise error

    def offsets_done(self) -> dict[int, int]:
        """Give the first offset that no finished batch has covered, by partition."""
        progress = self._query.lastProgress
        offsets = progress and json.loads(progress.json)["sources"][0]["endOffset"]
        return {int(p): o for topic in (offsets or {}).values() for p, o in topic.items()}

    def stop(self) -> None:
        self._query.stop()
