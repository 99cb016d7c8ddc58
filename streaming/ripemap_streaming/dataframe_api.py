"""Examine the photos in a user's own DataFrame, for `ripemap.api.examine_photos`."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import ArrayType, FloatType, StructField, StructType

from ripemap_schemas.examined import FRUIT_KEYS, unpack_fruit
from ripemap_streaming.examining import ExaminerOptions
from ripemap_streaming.udf import ExamineUdf

FRUIT_TYPE = ArrayType(StructType([StructField(key, FloatType()) for key in FRUIT_KEYS]))
EXAMINED = "_ripemap_evidence"


def with_predictions(
    photos: DataFrame, column: str, models: Sequence[Path], fruit_mm: float
) -> DataFrame:
    """Replace a column of JPEG bytes with each photo's id, tags, labels, fruit and error."""
    examine = ExamineUdf(
        photos.sparkSession, models, ExaminerOptions(fruit_mm=fruit_mm, align=False, previews=False)
    )
    examined = sql.col(EXAMINED)
    packed = sql.try_element_at(sql.array_compact(examined["predictions"]["fruit"]), sql.lit(1))
    return (
        photos.withColumn(
            EXAMINED, examine.as_column(sql.col(column), sql.lit(None).cast("binary"))
        )
        .withColumns(
            {
                "photo_id": examined["photo_id"],
                "tags": examined["tags"],
                "labels": sql.flatten(examined["predictions"]["labels"]),
                "fruit": sql.pandas_udf(FRUIT_TYPE)(_unpacked)(packed),  # type: ignore[call-overload]
                "error": examined["reason"],
            }
        )
        .drop(column, EXAMINED)
    )


def _unpacked(packed: pd.Series) -> pd.Series:
    def rows(fruit: bytes) -> list[dict[str, float]]:
        table = unpack_fruit(fruit).tolist()
        return [dict(zip(FRUIT_KEYS, row, strict=True)) for row in table]

    return pd.Series([None if fruit is None else rows(fruit) for fruit in packed], dtype=object)
