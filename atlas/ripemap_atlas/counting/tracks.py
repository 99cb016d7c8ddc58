"""Count a tree's fruit one by one, by linking its triangulated detections into tracks.

A track is one fruit's detections in several photos. Each view has leaves in front of different
fruit, so together they show more than any one does. The thresholds are judgements.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from ripemap_atlas.geometry.arrays import Floats

# The columns of a detection: its offset from the canopy's centre in metres east, north and up, its
# unit ray from the camera, and 1 if its depth was triangulated.
POSITION, RAY, TRIANGULATED = slice(0, 3), slice(3, 6), 6
POINT_TYPE, POINT_COLUMNS = "<f2", 7
# Detections this close may be one fruit.
SAME_FRUIT_M = 0.16
# A detection with no depth belongs to a track that its ray passes this closely.
RAY_THROUGH_FRUIT_M = 0.06
LEAST_TRIANGULATED_SHARE = 0.4
MOST_POINTS = 3000


class PhotoDetections(NamedTuple):
    """One photo's (N, 7) detections on one tree, and the flight that took it."""

    flight: str
    points: Floats


def count_distinct(observations: Sequence[PhotoDetections]) -> float | None:
    """Count the distinct fruit in a tree's observations.

    Only one flight is used for each side of the row, so flying again adds nothing. Gives None if
    too few detections were triangulated, or more than `MOST_POINTS`.
    """
    seen = [each for each in observations if len(each.points)]
    if not seen:
        return None
    headings = np.array([each.points[0, RAY][:2] for each in seen])
    # Views from above have no side: they all fall in one half.
    flattest = headings[np.linalg.norm(headings, axis=1).argmax()]
    opposite = headings @ flattest < -0.15
    sides = [
        _fullest_flight(
            [each for each, is_far in zip(seen, opposite, strict=True) if is_far == far]
        )
        for far in (False, True)
    ]
    views = sides[0] + sides[1]
    points = np.concatenate(views)
    photo = np.repeat(np.arange(len(views)), [len(view) for view in views])
    triangulated = points[:, TRIANGULATED] > 0
    if triangulated.sum() > MOST_POINTS or triangulated.mean() < LEAST_TRIANGULATED_SHARE:
        return None
    tracks = _link_tracks(points[triangulated, POSITION], photo[triangulated])
    starts, rays = (
        points[~triangulated, POSITION].astype(float),
        points[~triangulated, RAY].astype(float),
    )
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    along = rays @ tracks.T - (rays * starts).sum(axis=1, keepdims=True)
    squared_misses = cdist(starts, tracks, "sqeuclidean") - along**2
    untracked = squared_misses.min(axis=1) > RAY_THROUGH_FRUIT_M**2
    # Fruit with no depth cannot be told apart, so it counts as much as it does in an average view.
    return len(tracks) + float(untracked.sum()) * sum(map(bool, sides)) / len(views)


def _fullest_flight(observations: Sequence[PhotoDetections]) -> list[Floats]:
    """Give the detections, photo by photo, of the flight that triangulated the most."""
    by_flight: dict[str, list[Floats]] = {}
    for flight, points in observations:
        by_flight.setdefault(flight, []).append(points)
    return max(
        by_flight.values(),
        key=lambda views: sum(view[:, TRIANGULATED].sum() for view in views),
        default=[],
    )


def _link_tracks(positions: Floats, photo: np.ndarray) -> Floats:
    """Cluster (N, 3) detections greedily into tracks, and give one position for each track.

    The most crowded detection seeds a track, which takes the nearest detection from each photo.
    """
    distances = cdist(positions, positions)
    unlinked, tracks = np.ones(len(positions), bool), []
    crowding = (distances < SAME_FRUIT_M / 2).sum(axis=1)
    for seed in np.argsort(-crowding, kind="stable").tolist():
        if unlinked[seed]:
            near = np.flatnonzero(unlinked & (distances[seed] < SAME_FRUIT_M))
            near = near[np.argsort(-distances[seed, near])]
            nearest = dict(zip(photo[near].tolist(), near.tolist(), strict=True))
            unlinked[list(nearest.values())] = False
            tracks.append(seed)
    return positions[tracks]
