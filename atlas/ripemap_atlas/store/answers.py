"""Write what was derived from each photo: its footprint, detections and views."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import shapely
import sqlalchemy as sa

from ripemap_atlas.placing import Placement
from ripemap_atlas.records import CellView
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.tables import (
    DETECTIONS_PER_PHOTO,
    cell_views,
    cells,
    detection_extents,
    detections,
    photos,
    tree_views,
    unplaced,
)

Place = tuple[str, str, str]
"""Orchard, survey, and the id of a tree or cell."""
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


def clear_placement(atlas: Store, fid: int, touched: Touched) -> None:
    """Delete all that was derived from a photo, and add what it showed to `touched`."""
    first = fid * DETECTIONS_PER_PHOTO
    atlas.execute(CLEAR_DETECTIONS, first=first, end=first + DETECTIONS_PER_PHOTO)
    atlas.delete(detection_extents, id=fid)
    atlas.delete(unplaced, photo=fid)
    touched.trees.update(map(tuple, atlas.rows(CLEAR_TREE_VIEWS, fid=fid)))
    touched.cells.update(map(tuple, atlas.rows(CLEAR_CELL_VIEWS, fid=fid)))


def save_placement(atlas: Store, placement: Placement, touched: Touched) -> None:
    """Replace what was derived from a photo, and add what it shows or showed to `touched`."""
    photo = placement.photo
    clear_placement(atlas, photo.fid, touched)
    shifted_m, turned_deg = photo.correction.moved() if photo.correction else (None, None)
    atlas.update(
        photos,
        {"fid": photo.fid},
        geom=atlas.geometry(placement.footprint),
        sigma_m=placement.sigma_m,
        shifted_m=shifted_m,
        turned_deg=turned_deg,
    )
    _add_detections(atlas, placement)
    for table, key, views, places in (
        (tree_views, "tree_id", placement.tree_views, touched.trees),
        (cell_views, "cell", placement.cell_views, touched.cells),
    ):
        places.update((photo.orchard, photo.survey, name) for name in views.get(key, []))
        atlas.insert(table, views, photo=photo.fid, orchard=photo.orchard, survey=photo.survey)


def save_failure(atlas: Store, fid: int, reason: str, touched: Touched) -> None:
    """Record why a photo could not be placed, in place of what was derived from it."""
    clear_placement(atlas, fid, touched)
    atlas.update(photos, {"fid": fid}, geom=None, sigma_m=None, shifted_m=None, turned_deg=None)
    atlas.add(unplaced, photo=fid, reason=reason)


def _add_detections(atlas: Store, placement: Placement) -> None:
    fid = placement.photo.fid * DETECTIONS_PER_PHOTO
    places = []
    for rows in placement.detections:
        columns = dict(rows)
        places.append(lon_lat := np.reshape(columns.pop("lon_lat"), (-1, 2)))
        points = atlas.points(lon_lat)
        columns |= {
            "lon": lon_lat[:, 0].tolist(),
            "lat": lon_lat[:, 1].tolist(),
            "geom": points,
            "fid": list(range(fid, fid + len(points))),
        }
        atlas.insert(detections, columns, photo_id=placement.photo.photo_id)
        fid += len(points)
    known = np.concatenate(places)
    if len(known := known[np.isfinite(known[:, 0])]):
        (minx, miny), (maxx, maxy) = known.min(axis=0).tolist(), known.max(axis=0).tolist()
        extent = {"minx": [minx], "maxx": [maxx], "miny": [miny], "maxy": [maxy]}
        atlas.insert(detection_extents, extent, id=placement.photo.fid)


def views_of_cell(atlas: Store, place: Place) -> list[CellView]:
    rows = atlas.find(cell_views, **_cell_key(place))
    return [CellView(row.share, row.label, row.fruit, row.ripe) for row in rows]


def save_cell(atlas: Store, place: Place, outline: shapely.Polygon, **figures: Any) -> None:
    key = _cell_key(place)
    atlas.upsert(cells, list(key), **key, geom=atlas.geometry(outline), **figures)


def delete_cell(atlas: Store, place: Place) -> None:
    atlas.delete(cells, **_cell_key(place))


def _cell_key(place: Iterable[str]) -> dict[str, str]:
    return dict(zip(("orchard", "survey", "cell"), place, strict=True))
