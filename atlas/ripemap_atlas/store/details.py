"""One tree or one photo in full, and the photos that have a label."""

import heapq
import json
from typing import Any

from ripemap_atlas.store.base import Store
from ripemap_atlas.store.layout import DETECTIONS_PER_PHOTO
from ripemap_schemas.errors import NotFoundError

PHOTOS_OF_A_TREE = 4
MOST_FOUND = 200
PHOTO = """photo_id, name, drone, taken_at, lon, lat, width, height,
    EXISTS (SELECT 1 FROM previews WHERE previews.photo = photos.fid) AS has_preview"""


def tree_details(atlas: Store, orchard: str, tree_id: str, survey: str | None) -> dict[str, Any]:
    """Its place in the map, its figures in each survey, and the photos of one that show it best."""
    key = "orchard = ? AND tree_id = ?"
    found = atlas.dicts(
        f'SELECT tree_id, "row", block, position, variety, lon, lat, survey FROM trees WHERE {key}',
        orchard,
        tree_id,
    )
    if not found:
        raise NotFoundError(f"no tree {tree_id!r}")
    tree = found[0] | {"survey": survey or found[0]["survey"]}
    photos = atlas.dicts(
        f"""SELECT fid, {PHOTO} FROM tree_views AS views JOIN photos ON fid = views.photo
        WHERE views.orchard = ? AND tree_id = ? AND views.survey = ?
        ORDER BY length(points) DESC, photo_id LIMIT {PHOTOS_OF_A_TREE}""",
        *(orchard, tree_id, tree["survey"]),
    )
    for photo in photos:
        first = photo.pop("fid") * DETECTIONS_PER_PHOTO
        photo["fruit"] = atlas.dicts(
            """SELECT x, y, r, ripeness FROM detections
            WHERE fid >= ? AND fid < ? AND tree_id = ? AND x IS NOT NULL ORDER BY fid""",
            *(first, first + DETECTIONS_PER_PHOTO, tree_id),
        )
    history = atlas.dicts(
        f"SELECT * FROM tree_history WHERE {key} ORDER BY seen_s NULLS FIRST, survey",
        orchard,
        tree_id,
    )
    return tree | {"history": history, "photos": photos}


def photo_details(atlas: Store, photo_id: str) -> dict[str, Any]:
    found = atlas.dicts(
        f"SELECT fid, {PHOTO}, height_m, flight FROM photos WHERE photo_id = ?", photo_id
    )
    if not found:
        raise NotFoundError(f"no photo {photo_id!r}")
    findings = atlas.rows(
        "SELECT labels, flaw FROM findings WHERE photo = ? ORDER BY model", found[0].pop("fid")
    )
    labels = [label for finding in findings for label in json.loads(finding["labels"])]
    return found[0] | {
        "labels": labels,
        "flaw": next((f["flaw"] for f in findings if f["flaw"]), None),
    }


def preview_of(atlas: Store, photo_id: str) -> bytes:
    jpeg = atlas.value(
        "SELECT jpeg FROM previews JOIN photos ON fid = photo WHERE photo_id = ?", photo_id
    )
    if jpeg is None:
        raise NotFoundError(f"no preview of photo {photo_id!r}")
    return jpeg


def photos_labelled(atlas: Store, orchard: str, text: str) -> list[dict[str, Any]]:
    """Those with a label that contains `text`, the surest first."""
    best: dict[int, tuple[float, str]] = {}
    wanted = text.casefold()
    for fid, labels in atlas.rows(
        """SELECT photo, labels FROM findings JOIN photos ON fid = photo
        WHERE orchard = ? AND labels != '[]'""",
        orchard,
    ):
        for label in json.loads(labels):
            if wanted in label["label"].casefold():
                best[fid] = max(best.get(fid, (0, "")), (label["score"], label["label"]))
    return [
        atlas.dicts(f"SELECT {PHOTO} FROM photos WHERE fid = ?", fid)[0]
        | {"label": best[fid][1], "score": best[fid][0]}
        for fid in heapq.nlargest(MOST_FOUND, best, best.__getitem__)
    ]
