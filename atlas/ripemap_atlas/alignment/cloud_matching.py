"""Find the same fruit in two clouds that were triangulated apart, such as a row's two sides.

Fruit hangs at random, so its pattern is a fingerprint. Each pair of fruit votes for the shift
between them (a Hough transform), and the true shift gets far more votes than those around it.
The limits are judgements.
"""

import numpy as np
from scipy.ndimage import uniform_filter
from scipy.spatial import cKDTree

from ripemap_atlas.geometry.arrays import Floats, Indices

# The columns of a cloud: east, north, the height above the ground, and ripeness.
PLACE, RIPENESS = slice(0, 3), 3
CELL_M = 0.06
# Votes are summed over a cube of this many cells, and compared with those in a larger one.
PEAK_CELLS, SURROUNDING_CELLS = 2, 8
VERTICAL_REACH_M = 0.5
SAME_RIPENESS = 0.25
SAME_FRUIT_M = 0.1
# Fruit hangs in clusters, so chance peaks are higher than Poisson's law says, by about this power.
CLUSTERING = 1.5
LEAST_SURROUNDING_VOTES = 0.15


def find_shift(
    ours: Floats, theirs: Floats, reach_m: float, around: Floats | float = 0.0
) -> Floats | None:
    """Find the (3,) shift that lays one (N, 4) cloud on another; None if none stands out.

    It is sought within `reach_m` of `around`, east and north.
    """
    reach = np.array([reach_m, reach_m, VERTICAL_REACH_M, SAME_RIPENESS])
    moved = ours.copy()
    moved[:, PLACE] += around
    near = cKDTree(moved / reach).sparse_distance_matrix(
        cKDTree(theirs / reach), 1.0, p=np.inf, output_type="ndarray"
    )
    votes = theirs[near["j"], PLACE] - moved[near["i"], PLACE]
    shape = (2 * reach[PLACE] / CELL_M).astype(int) + 2
    cells = np.ravel_multi_index(((votes + reach[PLACE]) / CELL_M).astype(np.intp).T, shape)
    counts = np.bincount(cells, minlength=shape.prod()).reshape(shape).astype(np.float32)
    peak = uniform_filter(counts, PEAK_CELLS, mode="constant") * PEAK_CELLS**3
    usual = uniform_filter(counts, SURROUNDING_CELLS) * PEAK_CELLS**3
    usual = np.maximum(usual, LEAST_SURROUNDING_VOTES)
    peak = np.maximum(peak, usual)
    surprise = peak * np.log(peak / usual) - peak + usual
    if surprise.max() < CLUSTERING * np.log(counts.size):
        return None
    shift = np.multiply(np.unravel_index(surprise.argmax(), shape), CELL_M) - reach[PLACE]
    for _ in range(2):
        shift = votes[np.linalg.norm(votes - shift, axis=1) < 2 * CELL_M].mean(axis=0)
    return shift + around


def same_fruit(
    ours: Floats, theirs: Floats, shift: Floats, within_m: float = SAME_FRUIT_M
) -> Indices:
    """Pair the fruit of two clouds that are each other's nearest in place and colour.

    `shift` lays ours on theirs. Gives (P, 2) indices.
    """
    if not len(ours) or not len(theirs):
        return np.empty((0, 2), np.intp)
    scale = np.array([within_m, within_m, within_m, 1.5 * SAME_RIPENESS])
    ours = np.column_stack([ours[:, PLACE] + shift, ours[:, RIPENESS]]) / scale
    theirs = theirs / scale
    distances, nearest = cKDTree(theirs).query(ours, distance_upper_bound=1)
    close = np.flatnonzero(np.isfinite(distances))
    mutual = close[cKDTree(ours).query(theirs[nearest[close]])[1] == close]
    return np.column_stack([mutual, nearest[mutual]])
