"""Read one tree or one photo in full, and find the photos that have a label."""

import heapq
import json
from typing import Any

import sqlalchemy as sa
from sqlalchemy import func, select

from ripemap_atlas.store.base import Store
from ripemap_atlas.store.shown_status import IS_IN_DOUBT, tree_history
from ripemap_atlas.store.tables import (
    DETECTIONS_PER_PHOTO,
    detections,
    photos,
    predictions,
    previews,
    tree_surveys,
    tree_views,
    trees,
)
from ripemap_common.errors import NotFoundError
from ripemap_schemas.examined import FRUIT

PHOTOS_OF_A_TREE = 4
MOST_FOUND = 200
PHOTO = (
    *photos.c["photo_id", "name", "drone", "taken_at", "lon", "lat", "width", "height"],
    sa.exists().where(previews.c.photo == photos.c.fid).label("has_preview"),
)
_ORCHARD = sa.bindparam("orchard", type_=trees.c.orchard.type)
_TREE_ID = sa.bindparam("tree_id", type_=trees.c.tree_id.type)
TREE = select(
    *trees.c["tree_id", "row", "block", "position", "variety", "lon", "lat", "survey"]
).filter_by(orchard=_ORCHARD, tree_id=_TREE_ID)
_HANGS_ON_TREE = sa.and_(
    detections.c.tree_id == _TREE_ID,
    detections.c.x.is_not(None),
    detections.c.label == FRUIT,
    detections.c.fallen.is_distinct_from(1),
)
_FRUIT_SHOWN = select(func.count()).where(
    detections.c.fid >= photos.c.fid * DETECTIONS_PER_PHOTO,
    detections.c.fid < (photos.c.fid + 1) * DETECTIONS_PER_PHOTO,
    _HANGS_ON_TREE,
)
BEST_PHOTOS = (
    select(photos.c.fid, *PHOTO)
    .select_from(tree_views.join(photos, photos.c.fid == tree_views.c.photo))
    .where(
        tree_views.c.orchard == _ORCHARD,
        tree_views.c.tree_id == _TREE_ID,
        tree_views.c.survey == sa.bindparam("survey"),
    )
    .order_by(_FRUIT_SHOWN.scalar_subquery().desc(), photos.c.photo_id)
    .limit(PHOTOS_OF_A_TREE)
)
FRUIT_ON_TREE = (
    select(*detections.c["x", "y", "r", "ripeness"])
    .where(
        detections.c.fid >= sa.bindparam("first"),
        detections.c.fid < sa.bindparam("end"),
        _HANGS_ON_TREE,
    )
    .order_by(detections.c.fid)
)
DOUBT = (
    select(tree_surveys.c.doubt)
    .filter_by(orchard=_ORCHARD, tree_id=_TREE_ID, survey=sa.bindparam("survey"))
    .where(IS_IN_DOUBT)
)
HISTORY = (
    tree_history.select()
    .filter_by(orchard=_ORCHARD, tree_id=_TREE_ID)
    .order_by(tree_history.c.seen_s.nulls_first(), tree_history.c.survey)
)


def tree_details(atlas: Store, orchard: str, tree_id: str, survey: str | None) -> dict[str, Any]:
    """Give a tree's place in the map, its history, and the photos of a survey that show it best."""
    key = {"orchard": orchard, "tree_id": tree_id}
    found = atlas.dicts(TREE, **key)
    if not found:
        raise NotFoundError(f"no tree {tree_id!r}")
    tree = found[0] | {"survey": survey or found[0]["survey"]}
    tree["doubt"] = atlas.value(DOUBT, **key, survey=tree["survey"])
    best = atlas.dicts(BEST_PHOTOS, **key, survey=tree["survey"])
    for photo in best:
        first = photo.pop("fid") * DETECTIONS_PER_PHOTO
        photo["fruit"] = atlas.dicts(
            FRUIT_ON_TREE, first=first, end=first + DETECTIONS_PER_PHOTO, tree_id=tree_id
        )
    return tree | {"history": atlas.dicts(HISTORY, **key), "photos": best}


def photo_details(atlas: Store, photo_id: str) -> dict[str, Any]:
    query = select(*photos.c["fid", "height_m", "flight"], *PHOTO)
    found = atlas.dicts(query.where(photos.c.photo_id == photo_id))
    if not found:
        raise NotFoundError(f"no photo {photo_id!r}")
    own = sorted(atlas.find(predictions, photo=found[0].pop("fid")), key=lambda each: each.model)
    return found[0] | {
        "labels": [label for prediction in own for label in json.loads(prediction.labels)],
        "flaw": next((prediction.flaw for prediction in own if prediction.flaw), None),
    }


def preview_of(atlas: Store, photo_id: str) -> bytes:
    photo = atlas.find_one(photos, photo_id=photo_id)
    preview = atlas.find_one(previews, photo=photo.fid) if photo else None
    if preview is None:
        raise NotFoundError(f"no preview of photo {photo_id!r}")
    return preview.jpeg


def photos_labelled(atlas: Store, orchard: str, text: str) -> list[dict[str, Any]]:
    """Find the photos with a label that contains `text`, the surest first."""
    best: dict[int, tuple[float, str]] = {}
    wanted = text.casefold()
    for fid, labels in atlas.rows(
        select(predictions.c.photo, predictions.c.labels)
        .join(photos, photos.c.fid == predictions.c.photo)
        .where(photos.c.orchard == orchard, predictions.c.labels != "[]")
    ):
        for label in json.loads(labels):
            if wanted in label["label"].casefold():
                best[fid] = max(best.get(fid, (0, "")), (label["score"], label["label"]))
    by_fid = select(*PHOTO).where(photos.c.fid == sa.bindparam("fid"))
    return [
        atlas.dicts(by_fid, fid=fid)[0] | {"label": best[fid][1], "score": best[fid][0]}
        for fid in heapq.nlargest(MOST_FOUND, best, best.__getitem__)
    ]
