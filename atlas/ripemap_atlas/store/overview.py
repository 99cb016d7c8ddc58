"""What an atlas holds, in a few figures."""

from typing import Any

from ripemap_atlas.status import STATUSES
from ripemap_atlas.store import ledger
from ripemap_atlas.store.base import Store


def overview(atlas: Store) -> dict[str, Any]:
    with atlas.reading():
        trees = dict(map(tuple, atlas.rows("SELECT status, count(*) FROM trees GROUP BY 1")))
        counted = ("photos", "detections", "cells", "pending")
        return {
            **ledger.receipt(atlas).model_dump(),
            **{table: atlas.value(f"SELECT count(*) FROM {table}") for table in counted},
            "trees": {status: trees[status] for status in STATUSES if status in trees},
            "flights": atlas.dicts(
                """SELECT orchard, survey, flight, min(drone) AS drone, count(*) AS photos
                FROM photos GROUP BY orchard, survey, flight ORDER BY 1, 2, 3""",
            ),
            "rejects": atlas.dicts(
                'SELECT name, reason, topic, "partition", "offset" FROM rejects ORDER BY name',
            ),
        }


def atlas_id(atlas: Store) -> str:
    return atlas.value("SELECT atlas_id FROM ripemap")
