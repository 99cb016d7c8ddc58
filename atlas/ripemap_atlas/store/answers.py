"""Write what was derived from each photo: its footprint, detections and views."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import shapely
import sqlalchemy as sa

from ripemap_atlas.records import CellFigures, CellView, GeoreferencedPhoto, Place
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.tables import (
    DETECTIONS_PER_PHOTO,
    cell_views,
    cells,
    detection_extents,
    detections,
    georeferencing_failures,
    photos,
    tree_views,
)

CLEAR_DETECTIONS = detections.delete().where(
    detections.c.fid >= sa.bindparam("first"), detections.c.fid < sa.bindparam("end")
)
CLEAR_TREE_VIEWS, CLEAR_CELL_VIEWS = (
    views.delete()
    .where(views.c.photo == sa.bindparam("fid"))
    .returning(*views.c["orchard", "survey", key])
    for views, key in ((tree_views, "tree_id"), (cell_views, "cell"))
)


class Touched(NamedTuple):
    """The trees and cells whose views have changed, so that their figures are out of date."""

    trees: set[Place]
    cells: set[Place]


def clear_photo_answers(atlas: Store, fid: int, touched: Touched) -> None:
    """Delete all that was derived from a photo, and add what it showed to `touched`."""
    first = fid * DETECTIONS_PER_PHOTO
    atlas.execute(CLEAR_DETECTIONS, first=first, end=first + DETECTIONS_PER_PHOTO)
    atlas.delete(detection_extents, id=fid)
    atlas.delete(georeferencing_failures, photo=fid)
    touched.trees.update(map(tuple, atlas.rows(CLEAR_TREE_VIEWS, fid=fid)))
    touched.cells.update(map(tuple, atlas.rows(CLEAR_CELL_VIEWS, fid=fid)))


def save_photo_answers(atlas: Store, georeferenced: GeoreferencedPhoto, touched: Touched) -> None:
    """Replace what was derived from a photo, and add what it shows or showed to `touched`."""
    photo = georeferenced.photo
    clear_photo_answers(atlas, photo.fid, touched)
    shifted_m, turned_deg = photo.correction.moved() if photo.correction else (None, None)
    atlas.update(
        photos,
        {"fid": photo.fid},
        geom=atlas.geometry(georeferenced.footprint),
        sigma_m=georeferenced.sigma_m,
        shifted_m=shifted_m,
        turned_deg=turned_deg,
    )
    _add_detections(atlas, georeferenced)
    survey = photo.orchard, photo.survey
    touched.trees.update((*survey, name) for name in georeferenced.tree_views.get("tree_id", []))
    touched.cells.update((*survey, name) for name in georeferenced.cell_views.get("cell", []))
    for table, views in (
        (tree_views, georeferenced.tree_views),
        (cell_views, georeferenced.cell_views),
    ):
        atlas.insert(table, views, photo=photo.fid, orchard=photo.orchard, survey=photo.survey)


def save_failure(atlas: Store, fid: int, reason: str, touched: Touched) -> None:
    """Record why a photo could not be georeferenced, in place of what was derived from it."""
    clear_photo_answers(atlas, fid, touched)
    atlas.update(photos, {"fid": fid}, geom=None, sigma_m=None, shifted_m=None, turned_deg=None)
    atlas.add(georeferencing_failures, photo=fid, reason=reason)


def _add_detections(atlas: Store, georeferenced: GeoreferencedPhoto) -> None:
    fid = georeferenced.photo.fid * DETECTIONS_PER_PHOTO
    places = []
    for rows in georeferenced.detections:
        columns: dict[str, Any] = dict(rows)
        places.append(lon_lat := columns.pop("lon_lat"))
        points = atlas.points(lon_lat)
        columns |= {
            "lon": lon_lat[:, 0].tolist(),
            "lat": lon_lat[:, 1].tolist(),
            "geom": points,
            "fid": list(range(fid, fid + len(points))),
        }
        atlas.insert(detections, columns, photo_id=georeferenced.photo.photo_id)
        fid += len(points)
    known = np.concatenate(places)
    if len(known := known[np.isfinite(known[:, 0])]):
        (minx, miny), (maxx, maxy) = known.min(axis=0).tolist(), known.max(axis=0).tolist()
        extent = {"minx": [minx], "maxx": [maxx], "miny": [miny], "maxy": [maxy]}
        atlas.insert(detection_extents, extent, id=georeferenced.photo.fid)


def views_of_cell(atlas: Store, place: Place) -> list[CellView]:
    rows = atlas.find(cell_views, **_cell_key(place))
    return [CellView(row.share, row.label, row.fruit, row.ripe) for row in rows]


def save_cell(atlas: Store, place: Place, outline: shapely.Polygon, figures: CellFigures) -> None:
    key = _cell_key(place)
    atlas.upsert(cells, list(key), **key, geom=atlas.geometry(outline), **figures._asdict())


def delete_cell(atlas: Store, place: Place) -> None:
    atlas.delete(cells, **_cell_key(place))


def _cell_key(place: Iterable[str]) -> dict[str, str]:
    return dict(zip(("orchard", "survey", "cell"), place, strict=True))
