"""Write what was derived: footprints, detections, and views, and the figures of cells."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ripemap_atlas.cells import cell_outlines
from ripemap_atlas.placing import Placement
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.layout import DETECTIONS_PER_PHOTO

LEAST_CELL_SHARE = 0.25
Place = tuple[str, str, str]
"""Orchard, survey, and the id of a tree or cell."""


class Touched(NamedTuple):
    trees: set[Place]
    cells: set[Place]


def replace_placements(atlas: Store, placements: Iterable[Placement]) -> Touched:
    """Returns the trees and cells that these photos show now, or did before."""
    touched = Touched(set(), set())
    for placement in placements:
        photo = placement.photo
        moved = photo.correction.moved() if photo.correction else (None, None)
        atlas.execute(
            "UPDATE photos SET geom = ?, sigma_m = ?, shifted_m = ?, turned_deg = ? WHERE fid = ?",
            *(atlas.geometry(placement.footprint), placement.sigma_m, *moved, photo.fid),
        )
        _replace_detections(atlas, placement)
        for table, key, views, places in (
            ("tree_views", "tree_id", placement.tree_views, touched.trees),
            ("cell_views", "cell", placement.cell_views, touched.cells),
        ):
            removal = f"DELETE FROM {table} WHERE photo = ? RETURNING orchard, survey, {key}"
            places.update(map(tuple, atlas.rows(removal, photo.fid)))
            places.update((photo.orchard, photo.survey, name) for name in views.get(key, []))
            atlas.insert(table, views, photo=photo.fid, orchard=photo.orchard, survey=photo.survey)
    return touched


def _replace_detections(atlas: Store, placement: Placement) -> None:
    fid = placement.photo.fid * DETECTIONS_PER_PHOTO
    atlas.execute(
        "DELETE FROM detections WHERE fid >= ? AND fid < ?", fid, fid + DETECTIONS_PER_PHOTO
    )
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
        atlas.insert("detections", columns, photo_id=placement.photo.photo_id)
        fid += len(points)
    known = np.concatenate(places)
    if len(known := known[np.isfinite(known[:, 0])]):
        extent = np.column_stack([known.min(axis=0), known.max(axis=0)]).ravel().tolist()
        atlas.execute("DELETE FROM detection_extents WHERE id = ?", placement.photo.fid)
        atlas.execute(
            "INSERT INTO detection_extents VALUES (?, ?, ?, ?, ?)",
            placement.photo.fid,
            *extent,
        )


def update_cells(atlas: Store, places: Iterable[Place]) -> None:
    where = "WHERE orchard = ? AND survey = ? AND cell = ?"
    for orchard, survey, cell in sorted(places):
        views = atlas.rows(f"SELECT * FROM cell_views {where}", orchard, survey, cell)
        if not views:
            atlas.execute(f"DELETE FROM cells {where}", orchard, survey, cell)
            continue
        labels = Counter(view["label"] for view in views if view["label"])
        searched = [view for view in views if view["fruit"] is not None]
        share, fruit, ripe = (
            math.fsum(view[key] for view in searched) for key in ("share", "fruit", "ripe")
        )
        atlas.upsert(
            "cells",
            ("orchard", "survey", "cell"),
            orchard=orchard,
            survey=survey,
            cell=cell,
            geom=atlas.geometry(cell_outlines(np.array([cell.split("/")], np.intp))[0]),
            views=len(views),
            fruit=round(fruit / share, 1) if share >= LEAST_CELL_SHARE else None,
            ripe_share=round(ripe / fruit, 3) if fruit else None,
            label=max(sorted(labels), key=labels.__getitem__, default=None),
        )
