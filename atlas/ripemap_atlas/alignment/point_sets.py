"""Match points that all share one unknown shift, such as another program's detections."""

import numpy as np
from scipy import ndimage

from ripemap_atlas.alignment.shift_scores import Shifts, as_chances
from ripemap_atlas.geometry.arrays import Floats
from ripemap_atlas.orchard.map_matching import Matches, match_points
from ripemap_atlas.orchard.trees import Orchard

REACH_M, SHIFT_SIGMA_M = 10.0, 3.0
TILE_M, MOST_TILES = 48.0, 12
# No map or flight is so exact that more points than this tell more.
MOST_WORTH = 150
SAMPLE_POINTS = 5000
# The median distance of a round Gaussian, in standard deviations.
MEDIAN_SIGMAS = 1.177


def match_shifted(orchard: Orchard, points: Floats) -> tuple[Matches, Floats]:
    """The matches of (N, 2) points, and the shift that was added to them. NaN matches nothing."""
    known = points[np.isfinite(points.sum(axis=1))]
    spread_m = min(0.25 * orchard.spacing_m, 0.8)
    if not len(known):
        return match_points(orchard, points, spread_m), np.zeros(2)
    shifts = Shifts(orchard, REACH_M, spread_m)
    # Many points on one tree are little better than one.
    tiles = [(tile, _trees_worth(tile, orchard.spacing_m)) for tile in _telling_tiles(known)]
    fit = sum(
        (shifts.fit(tile) * worth for tile, worth in tiles), np.zeros_like(shifts.values[..., 0])
    )
    fit *= MOST_WORTH / max(MOST_WORTH, sum(worth for _, worth in tiles))
    chances = as_chances(shifts.softened(fit), shifts.bell(SHIFT_SIGMA_M))
    shift = shifts.peak(chances)
    sure = shifts.confidence_at(chances, shift, known[0])
    distances = orchard.index.query(known[:: 1 + len(known) // SAMPLE_POINTS] + shift)[0]
    sigma_m = float(np.clip(np.median(distances) / MEDIAN_SIGMAS, 0.6 * spread_m, 2 * spread_m))
    found = match_points(orchard, points + shift, sigma_m)
    return Matches(found.tree, found.confidence * sure.tree, found.row_confidence * sure.row), shift


def _trees_worth(points: Floats, spacing_m: float) -> float:
    return len(np.unique(np.floor(points / spacing_m) @ (1, 1j))) / 2


def _telling_tiles(points: Floats) -> list[Floats]:
    """A large flight's edges say most about its shift, so only those are used."""
    corner = points.min(axis=0)
    tiles = np.minimum((points - corner) / TILE_M, 999).astype(np.intp)
    keys = tiles @ (1000, 1)
    filled = np.bincount(keys, minlength=1000 * (tiles[:, 0].max() + 1)).reshape(-1, 1000) > 0
    crowding = ndimage.uniform_filter(filled.astype(float), 3, mode="constant")[filled]
    chosen = np.flatnonzero(filled)[np.argsort(crowding.round(2), kind="stable")[:MOST_TILES]]
    tiled = (points[keys == key] for key in chosen)
    return [tile for tile in tiled if np.ptp(tile, axis=0).max() <= TILE_M]
