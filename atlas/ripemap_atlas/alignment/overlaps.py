"""Find which of a flight's photos show the same trees, and which only repeat another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ripemap_atlas.geometry.arrays import Flags, Indices
from ripemap_atlas.geometry.camera import Camera

MOST_VIEWS = 28
# Photos whose middles are further apart than this many widths share little. Those whose cameras
# and middles are both closer than this share of the range show the same. All are judgements.
FURTHEST_WIDTHS, REPEATS_WITHIN = 0.9, 0.07
# A track cannot reach more than `MOST_VIEWS`, so a flight is thinned wherever more than this many
# photos have their middles within so many widths.
MOST_CLOSE, CLOSE_WIDTHS = 22, 0.45
THINNING_STEPS, THINNING_FACTOR = 8, 1.3


class Overlaps(NamedTuple):
    """How the photos of a flight overlap."""

    views: list[Indices]
    """For each photo, the distinct others of its group that may show its fruit, nearest first."""
    is_distinct: Flags
    """False for a photo from about the same place as a better one, which is no further evidence."""


def find_overlaps(cameras: Sequence[Camera], group: Indices, detections: Indices) -> Overlaps:
    """Find the overlaps of cameras, within each group of tied ones.

    Of photos that repeat each other, the one with the most `detections` is distinct.
    """
    widths = np.array([camera.width_m for camera in cameras])
    # A group's number, as a far-off coordinate, keeps the groups apart.
    places = np.column_stack([[camera.aim[:2] for camera in cameras], 1e6 * group])
    poses = cKDTree(np.column_stack([places, [camera.position for camera in cameras]]))
    within_m = REPEATS_WITHIN * np.array([camera.range_m for camera in cameras])
    for _ in range(THINNING_STEPS):
        is_distinct = np.zeros(len(cameras), bool)
        repeats = poses.query_ball_point(poses.data, within_m, p=np.inf)
        for n in np.argsort(-detections, kind="stable").tolist():
            is_distinct[n] = not is_distinct[repeats[n]].any()
        index = cKDTree(places[is_distinct])
        close = index.query_ball_point(places, CLOSE_WIDTHS * widths, return_length=True)
        if close.max() <= MOST_CLOSE:
            break
        within_m[close > MOST_CLOSE] *= THINNING_FACTOR

    distinct = np.flatnonzero(is_distinct)
    distances, nearest = index.query(places, range(1, MOST_VIEWS + 2))
    near = (
        distinct[own[d < FURTHEST_WIDTHS * w]]
        for own, d, w in zip(nearest, distances, widths, strict=True)
    )
    return Overlaps([own[own != n] for n, own in enumerate(near)], is_distinct)
