"""What an atlas holds, in a few figures."""

from typing import Any

from ripemap_atlas.store import ledger
from ripemap_atlas.store.geopackage import GeoPackage


def overview(atlas: GeoPackage) -> dict[str, Any]:
    with atlas.reading():
        counted = ("photos", "detections", "cells", "pending")
        return {
            **ledger.receipt(atlas).model_dump(),
            **{table: atlas.value(f"SELECT count(*) FROM {table}") for table in counted},
            "trees": dict(map(tuple, atlas.rows("SELECT status, count(*) FROM trees GROUP BY 1"))),
            "flights": _dicts(
                atlas,
                """SELECT orchard, survey, flight, drone, count(*) AS photos FROM photos
                GROUP BY orchard, survey, flight ORDER BY 1, 2, 3""",
            ),
            "rejects": _dicts(
                atlas,
                'SELECT name, reason, topic, "partition", "offset" FROM rejects ORDER BY name',
            ),
        }


def atlas_id(atlas: GeoPackage) -> str:
    return atlas.value("SELECT atlas_id FROM ripemap")


def _dicts(atlas: GeoPackage, sql: str) -> list[dict[str, Any]]:
    return [dict(row) for row in atlas.rows(sql)]


def advice(atlas: GeoPackage) -> list[str]:
    """What would make the results better."""
    unaimed = atlas.value(
        """SELECT count(*) FROM photos WHERE yaw IS NULL OR pitch IS NULL
        OR coalesce(height_m, 0) <= 0 OR json_extract(tags, '$.lens') IS NULL"""
    )
    if not unaimed:
        return []
    return [
        f"Photos placed only roughly, for lack of a height, heading, pitch or lens: {unaimed:,}. "
        "`ripemap inspect` shows which option supplies it."
    ]
