"""Whole surveys of one row of Gala, with a chosen crop, for the tests of a season's records."""

import numpy as np

from ripemap_atlas.derive.maps import save_map
from ripemap_atlas.derive.recording import record
from ripemap_atlas.derive.scheduler import Deriver
from ripemap_atlas.geometry.camera import camera_of
from ripemap_atlas.geometry.frame import LocalFrame
from ripemap_atlas.store import ledger
from ripemap_schemas.examined import Prediction
from tests.support.commands import table
from tests.support.orchards import FRAME, grid_trees, posed_tags, received_photo
from tests.support.photos import LAT, LON

TREES, SPACING_M = 6, 30.0
"""The trees stand so far apart that each photo shows one."""


def row_of_trees(lat=LAT):
    """Make the map of one row that runs north."""
    places = np.column_stack([np.zeros(TREES), SPACING_M * np.arange(TREES)])
    lon, lat = LocalFrame(LON, lat).to_degrees(places).T
    return grid_trees(1, TREES).assign(lon=lon, lat=lat, width_m=1.2)


def save_row(atlas, orchard="orchard", lat=LAT):
    """Store that row as the map of an orchard."""
    save_map(atlas, orchard, row_of_trees(lat))


def photos_of(day, trees=range(TREES), fruit=20, ripeness=0.9, lat=LAT, hour=10, **prediction):
    """Yield the name, tags and predictions of a photo of each side of each tree."""
    aim = {"height_m": 10, "pitch": -45, "source": "rtk", "sigma_m": 0.02}
    for side in (-1, 1):
        along, up = 0.2 * np.cos(np.arange(fruit)), np.linspace(1.1, 2.1, fruit)
        places = np.column_stack([np.full(fruit, 0.45 * side), along, up])
        pixels = camera_of(posed_tags(8.4 * side, 0, yaw=-90 * side, **aim), FRAME).project(places)
        rows = np.column_stack([pixels, np.tile((9, 0.8, ripeness), (fruit, 1))])
        found = {
            "model": "fruit",
            "version": "1",
            "found_px": 17,
            "fruit": rows.astype("<f4").tobytes(),
        } | prediction
        for n in trees:
            where = LocalFrame(LON, lat).to_degrees(np.array([[8.4 * side, SPACING_M * n]]))[0]
            time = f"{day}T{hour}:{2 * n + (side > 0):02}:00"
            tags = posed_tags(time=time, lon=where[0], lat=where[1], yaw=-90 * side, **aim)
            yield f"{time}.jpg", tags, [Prediction(fruit_mm=70, **found)]


def record_photos(atlas, photos, **envelope):
    """Record what `photos_of` yields, and derive the answers without aligning."""
    first = ledger.last_entry(atlas)
    record(
        atlas, "source", (received_photo(first + n, *p, **envelope) for n, p in enumerate(photos))
    )
    Deriver(atlas, align=False).finish()


def record_survey(atlas, day, **crop):
    """Record and derive one day's survey. `crop` is passed to `photos_of`."""
    record_photos(atlas, photos_of(day, **crop))


def statuses(address, orchard="orchard"):
    """Give a character for each tree's status, in the order of the row.

    It is "-" for not seen, "." for not ready, "0" for no fruit, and otherwise the first letter.
    """
    trees = [tree for tree in table(address, "trees") if tree["orchard"] == orchard]
    trees.sort(key=lambda tree: tree["position"])
    marks = {"not_seen": "-", "not_ready": ".", "no_fruit": "0"}
    return "".join(marks.get(tree["status"], tree["status"][0]) for tree in trees)
