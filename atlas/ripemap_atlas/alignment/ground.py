"""Measure the ground from a flight's triangulated points, by progressive filtering.

Most points lie on trees. The lowest of each wide cell gives a first surface, and the points near
that give a finer one. Lengths are in shares of the cameras' range, and are judgements: at the
usual 14 m, a wide cell is over 4 m across, so it always takes in an alley.
"""

import numpy as np

from ripemap_atlas.geometry.arrays import Floats, Indices
from ripemap_atlas.geometry.terrain import Terrain

WIDE_CELL, FINE_CELL = 0.3, 0.1
# A wide cell's lowest points may be false matches, so this one from the bottom is taken.
LOW_RANK = 2
FINE_NEIGHBOURS = 30
# At each step, wide cells this far above the surface are dropped, as they show only trees, and the
# next surface is fitted to this many around each. The first are stiff, to pass under dense parts.
WIDE_STEPS = ((0.06, 40), (0.05, 40), (0.04, 12), (0.03, 12), (0.02, 12))
# At each step, the points between these heights over the surface make the next one.
BANDS = ((-0.05, 0.025), (-0.025, 0.012), (-0.012, 0.008))
FEWEST_POINTS = 12


def measure_ground(points: Floats, range_m: float) -> Terrain | None:
    """Fit the ground under (N, 3) points; None if they are too few."""
    cell = _cells(points, WIDE_CELL * range_m)
    order = np.lexsort((points[:, 2], cell))
    counts = np.bincount(cell)
    lowest = points[order[(np.cumsum(counts) - counts)[counts > 2 * LOW_RANK] + LOW_RANK]]
    if len(points) < FEWEST_POINTS or not len(lowest):
        return None
    ground = Terrain(lowest, WIDE_STEPS[0][1])
    for limit, neighbours in WIDE_STEPS:
        above = ground.above(lowest) / range_m
        if (kept := (above < limit) & (above > -3 * limit)).any():
            ground = Terrain(lowest[kept], neighbours)
    for low, high in BANDS:
        above = ground.above(points) / range_m
        near = points[(above > low) & (above < high)]
        if len(near) < FEWEST_POINTS:
            break
        cell = _cells(near, FINE_CELL * range_m)
        means = np.column_stack([np.bincount(cell, each) for each in near.T])
        ground = Terrain(means / np.bincount(cell)[:, None], FINE_NEIGHBOURS)
    return ground


def _cells(points: Floats, side_m: float) -> Indices:
    """Number the occupied cells of a square grid, and give each point's."""
    columns, rows = np.floor(points[:, :2] / side_m).astype(np.int64).T
    return np.unique((columns << 32) + rows, return_inverse=True)[1]
