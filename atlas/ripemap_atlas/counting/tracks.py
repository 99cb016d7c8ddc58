"""Count a tree's fruit one by one, where alignment has measured where each hangs.

Each view has leaves in front of different fruit, so together they show more than any one does.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from ripemap_atlas.geometry.arrays import Floats

# A row for each detection: its place from the canopy's middle, its ray, and whether it is measured.
PLACE, RAY, MEASURED = slice(0, 3), slice(3, 6), 6
POINT_TYPE, POINT_COLUMNS = "<f2", 7
SAME_FRUIT_M = 0.16
RAY_THROUGH_FRUIT_M = 0.06
LEAST_MEASURED_SHARE = 0.4
MOST_POINTS = 3000


class Observations(NamedTuple):
    flight: str
    points: Floats


def count_distinct(glimpses: Sequence[Observations]) -> float | None:
    """None if too few depths are known.

    Only one flight speaks for each side, so a repeat adds nothing.
    """
    seen = [glimpse for glimpse in glimpses if len(glimpse.points)]
    if not seen:
        return None
    headings = np.array([glimpse.points[0, RAY][:2] for glimpse in seen])
    # Views from above have no side: they all fall in one half.
    flattest = headings[np.linalg.norm(headings, axis=1).argmax()]
    opposite = headings @ flattest < -0.15
    sides = [
        _fullest_flight([g for g, is_far in zip(seen, opposite, strict=True) if is_far == far])
        for far in (False, True)
    ]
    views = sides[0] + sides[1]
    points = np.concatenate(views)
    photo = np.repeat(np.arange(len(views)), [len(view) for view in views])
    measured = points[:, MEASURED] > 0
    if measured.sum() > MOST_POINTS or measured.mean() < LEAST_MEASURED_SHARE:
        return None
    fruit = _merged(points[measured, PLACE], photo[measured])
    starts, rays = points[~measured, PLACE].astype(float), points[~measured, RAY].astype(float)
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    along = rays @ fruit.T - (rays * starts).sum(axis=1, keepdims=True)
    lone = (cdist(starts, fruit, "sqeuclidean") - along**2).min(axis=1) > RAY_THROUGH_FRUIT_M**2
    # Fruit with no depth cannot be told apart, so it counts as much as it does in an average view.
    return len(fruit) + float(lone.sum()) * sum(map(bool, sides)) / len(views)


def _fullest_flight(glimpses: Sequence[Observations]) -> list[Floats]:
    by_flight: dict[str, list[Floats]] = {}
    for flight, points in glimpses:
        by_flight.setdefault(flight, []).append(points)
    return max(
        by_flight.values(),
        key=lambda views: sum(view[:, MEASURED].sum() for view in views),
        default=[],
    )


def _merged(places: Floats, photo: np.ndarray) -> Floats:
    """Each fruit takes the nearest sighting from each photo."""
    distances = cdist(places, places)
    left, fruit = np.ones(len(places), bool), []
    for first in np.argsort(-(distances < SAME_FRUIT_M / 2).sum(axis=1), kind="stable").tolist():
        if left[first]:
            near = np.flatnonzero(left & (distances[first] < SAME_FRUIT_M))
            near = near[np.argsort(-distances[first, near])]
            nearest = dict(zip(photo[near].tolist(), near.tolist(), strict=True))
            left[list(nearest.values())] = False
            fruit.append(first)
    return places[fruit]
