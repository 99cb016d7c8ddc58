"""Register points that share one unknown shift to the map, and match them to its trees.

This serves `ripemap match`, for another program's detections. The constants are judgements.
"""

import numpy as np
from scipy import ndimage

from ripemap_atlas.alignment.shift_scores import ShiftGrid, posterior
from ripemap_atlas.geometry.arrays import Floats
from ripemap_atlas.orchard.map_matching import Matches, match_points
from ripemap_atlas.orchard.trees import Orchard

REACH_M, SHIFT_SIGMA_M = 10.0, 3.0
TILE_M, MOST_TILES = 48.0, 12
# No map or flight is so exact that more points than this tell more.
MOST_EFFECTIVE_POINTS = 150
SAMPLE_POINTS = 5000
# The median distance of a round Gaussian, in standard deviations.
MEDIAN_SIGMAS = 1.177


def match_shifted(orchard: Orchard, points: Floats) -> tuple[Matches, Floats]:
    """Find the shift that best lays (N, 2) points on the map, and match the shifted points.

    Gives the matches and the (2,) shift. All are (east, north) in metres. NaN matches nothing.
    """
    known = points[np.isfinite(points.sum(axis=1))]
    spread_m = min(0.25 * orchard.spacing_m, 0.8)
    if not len(known):
        return match_points(orchard, points, spread_m), np.zeros(2)
    shifts = ShiftGrid(orchard, REACH_M, spread_m)
    # Many points on one tree are little better than one.
    tiles = [(tile, _effective_points(tile, orchard.spacing_m)) for tile in _edge_tiles(known)]
    score = sum(
        (shifts.log_likelihood(tile) * weight for tile, weight in tiles),
        np.zeros_like(shifts.values[..., 0]),
    )
    score *= MOST_EFFECTIVE_POINTS / max(MOST_EFFECTIVE_POINTS, sum(weight for _, weight in tiles))
    probabilities = posterior(shifts.smoothed(score), shifts.gaussian(SHIFT_SIGMA_M))
    shift = shifts.peak(probabilities)
    confidence = shifts.confidence_at(probabilities, shift, known[0])
    distances = orchard.index.query(known[:: 1 + len(known) // SAMPLE_POINTS] + shift)[0]
    sigma_m = float(np.clip(np.median(distances) / MEDIAN_SIGMAS, 0.6 * spread_m, 2 * spread_m))
    found = match_points(orchard, points + shift, sigma_m)
    return Matches(
        found.tree, found.confidence * confidence.tree, found.row_confidence * confidence.row
    ), shift


def _effective_points(points: Floats, spacing_m: float) -> float:
    """Estimate how many independent points there are, from the tree-sized cells that they fill."""
    return len(np.unique(np.floor(points / spacing_m) @ (1, 1j))) / 2


def _edge_tiles(points: Floats) -> list[Floats]:
    """Cut points into tiles, and give those at the edges, which say most about the shift."""
    corner = points.min(axis=0)
    tiles = np.minimum((points - corner) / TILE_M, 999).astype(np.intp)
    keys = tiles @ (1000, 1)
    filled = np.bincount(keys, minlength=1000 * (tiles[:, 0].max() + 1)).reshape(-1, 1000) > 0
    crowding = ndimage.uniform_filter(filled.astype(float), 3, mode="constant")[filled]
    chosen = np.flatnonzero(filled)[np.argsort(crowding.round(2), kind="stable")[:MOST_TILES]]
    tiled = (points[keys == key] for key in chosen)
    return [tile for tile in tiled if np.ptp(tile, axis=0).max() <= TILE_M]
