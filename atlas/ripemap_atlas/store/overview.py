"""Count what an atlas holds, for `ripemap status`."""

from typing import Any, get_args

from sqlalchemy import func, select

from ripemap_atlas.store import ledger
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.tables import cells, detections, pending, photos, rejects, ripemap, trees
from ripemap_schemas.tree_update import Status


def overview(atlas: Store) -> dict[str, Any]:
    """Give the receipt, the size of each layer, the trees by status, the flights and rejects."""
    by_status = select(trees.c.status, func.count()).group_by(trees.c.status)
    flight = photos.c["orchard", "survey", "flight"]
    by_flight = select(
        *flight, func.min(photos.c.drone).label("drone"), func.count().label("photos")
    )
    rejected = select(*rejects.c["name", "reason", "topic", "partition", "offset"])
    with atlas.reading():
        counts = atlas.mapping(by_status)
        return {
            **ledger.receipt(atlas).model_dump(),
            **{table.name: atlas.count(table) for table in (photos, detections, cells, pending)},
            "trees": {status: counts[status] for status in get_args(Status) if status in counts},
            "flights": atlas.dicts(by_flight.group_by(*flight).order_by(*flight)),
            "rejects": atlas.dicts(rejected.order_by(rejects.c.name)),
        }


def atlas_id(atlas: Store) -> str:
    """Give the random id that the atlas got when it was made."""
    return atlas.value(select(ripemap.c.atlas_id))
