"""Record a batch's evidence: on the driver for a file, and on the executors for PostGIS."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from ripemap_atlas.derive.recording import record
from ripemap_atlas.store import offsets
from ripemap_atlas.store.base import Store
from ripemap_common.errors import RipemapError, UnreachableError
from ripemap_common.limits import LONGEST_KEY
from ripemap_schemas.examined import ReceivedPhoto
from ripemap_streaming.executor_atlas import connection_to, full_address_of

# What an executor reports: a stored message, or an error and whether it may pass by itself.
OUTCOME = pa.schema(
    {"partition": pa.int32(), "offset": pa.int64(), "error": pa.string(), "passing": pa.bool_()}
)


def record_batch(atlas: Store, source: str, batch: DataFrame) -> None:
    """Record a batch of examined photos in the atlas, and advance its offsets.

    Each Spark action on `batch` would run the UDF again, so there is only one.
    """
    if atlas.address.file:
        received_photos = [_received(row) for row in batch.toArrow().to_pylist()]
        with atlas.writing():
            record(atlas, source, received_photos)
            offsets.advance(
                atlas, source, _next_offsets((p.partition, p.offset) for p in received_photos)
            )
    else:
        offsets.advance(atlas, source, _next_offsets(_record_on_executors(atlas, source, batch)))


def _next_offsets(places: Iterable[tuple[int, int]]) -> dict[int, int]:
    return {partition: offset + 1 for partition, offset in sorted(places)}


def _received(row: dict[str, Any]) -> ReceivedPhoto:
    key = bytes(row["key"] or b"")[:LONGEST_KEY].replace(b"\0", b"")
    return ReceivedPhoto(**row, drone=key.decode(errors="replace") or None)


def _record_on_executors(atlas: Store, source: str, batch: DataFrame) -> list[tuple[int, int]]:
    """Record photos where they were examined, and give the partition and offset of each."""
    address = full_address_of(atlas)

    def record_share(pieces: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        outcomes: list[dict[str, Any]] = []
        try:
            own = connection_to(address)
            for received in (_received(row) for piece in pieces for row in piece.to_pylist()):
                record(own, source, [received])
                outcomes.append({"partition": received.partition, "offset": received.offset})
        except RipemapError as error:
            outcomes = [{"error": str(error), "passing": isinstance(error, UnreachableError)}]
        yield pa.RecordBatch.from_pylist(outcomes, OUTCOME)

    rows = batch.mapInArrow(record_share, from_arrow_schema(OUTCOME)).collect()
    if failed := next((row for row in rows if row.error), None):
        raise (UnreachableError if failed.passing else RipemapError)(failed.error)
    return [(row.partition, row.offset) for row in rows]
