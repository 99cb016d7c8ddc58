"""Judge an aligned flight: say where its pictures, poses and map do not agree.

The limits are judgements.
"""

from collections.abc import Sequence

import numpy as np

from ripemap_atlas.alignment.overlaps import Overlaps
from ripemap_atlas.alignment.registration import row_phases
from ripemap_atlas.geometry.arrays import Floats, Indices
from ripemap_atlas.orchard.trees import Orchard
from ripemap_atlas.records import Doubt

# The fruit does not line up if, of at least so many other views of the detections nearby, under
# this share found them again. Chance matches reach about 0.2.
FEWEST_VIEWS, LEAST_FOUND_AGAIN = 1000, 0.26
FEWEST_POINTS, SAMPLE_POINTS = 100, 300
# Points contradict the map if they gather this much better on other rows than on its own, or if
# they gather on its own by less than the second figure.
MOST_BETTER, LEAST_ON_MAP = 0.4, 0.03
# The other rows that are tried, as waves for each of the map's row spacings.
OTHER_ROWS = np.outer(np.exp(1j * np.radians(np.arange(0, 180, 4))), (0.8, 1, 1.25)).ravel()


def find_doubts(
    landmarks: Sequence[np.ndarray],
    canopies: Sequence[Floats],
    overlaps: Overlaps,
    group: Indices,
    orchard: Orchard | None,
) -> list[Doubt | None]:
    """Say what speaks against each photo, given its landmarks and its (N, 3) points on trees."""
    tallies = np.array(list(map(_found_again, landmarks)))
    verdicts = np.array([_misfit(orchard, own) if orchard else np.nan for own in canopies])
    # A wrong map still fits here and there, so most photos of a group speak for all of it.
    wrong, judged = (np.bincount(group, each) for each in (verdicts > 0, np.isfinite(verdicts)))
    is_off_map = (verdicts > 0) | (2 * wrong > judged)[group]
    doubts: list[Doubt | None] = []
    for n, others in enumerate(overlaps.views):
        found, views = tallies[np.append(n, others)].sum(axis=0)
        is_untracked = views >= FEWEST_VIEWS and found < LEAST_FOUND_AGAIN * views
        doubts.append("untracked" if is_untracked else "map" if is_off_map[n] else None)
    return doubts


def _found_again(landmarks: np.ndarray) -> list[int]:
    """Count how often other photos found a photo's landmarks, and had them in frame."""
    return [np.maximum(landmarks[name].astype(int) - 1, 0).sum() for name in ("found", "views")]


def _misfit(orchard: Orchard, points: Floats) -> float:
    """Give 1 if (N, 3) points among the map's trees contradict its rows, 0 if not, or else NaN."""
    xy = points[:: 1 + len(points) // SAMPLE_POINTS, :2]
    xy = xy[
        orchard.index.query(xy)[0] < np.hypot(orchard.row_spacing_m, orchard.tree_spacing_m) / 2
    ]
    if len(xy) < FEWEST_POINTS:
        return np.nan
    on_map = row_phases(orchard, xy).real.mean()
    turns = xy @ (OTHER_ROWS.real, OTHER_ROWS.imag) / orchard.row_spacing_m
    on_others = np.abs(np.exp(2j * np.pi * turns).mean(axis=0)).max()
    return float(on_map < max(on_others - MOST_BETTER, LEAST_ON_MAP))
