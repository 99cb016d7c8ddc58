"""Join groups of photos that share no tie points, by the fruit that both triangulated.

Leaves look different from the two sides of a row, or from two flight lines, but fruit hangs in the
same place. The limits are judgements.
"""

from collections.abc import Callable, Iterator
from itertools import combinations

import numpy as np
from scipy.spatial import cKDTree

from ripemap_atlas.alignment.cloud_matching import find_shift, same_fruit
from ripemap_atlas.geometry.arrays import Floats, Indices

# Over a tile this wide, two groups differ by little more than a shift.
TILE_M = 5.0
FEWEST_IN_TILE, MOST_IN_TILE = 15, 400
# Only this many tiles are searched over the whole reach. After a match, the next tile's shift is
# sought near the last.
WIDE_SEARCHES = 4
NEAR_REACH_M = 0.6


def joins(cloud: Floats, group: Indices, reach_m: Callable[[int, int], float]) -> Indices:
    """Find the (P, 2) pairs of fruit that are the same, but in different groups.

    `cloud` is (N, 4) as in `cloud_matching`. `reach_m` says how far apart two groups may lie.
    """
    members = {n: np.flatnonzero(group == n) for n in np.unique(group).tolist()}
    members = {n: own for n, own in members.items() if len(own) >= FEWEST_IN_TILE}
    trees = {n: cKDTree(cloud[own, :2]) for n, own in members.items()}
    pairs = [np.empty((0, 2), np.intp)]
    for first, second in combinations(members, 2):
        reach = reach_m(first, second)
        gaps = trees[first].mins - trees[second].maxes, trees[second].mins - trees[first].maxes
        if np.max(gaps) < reach:
            ours, theirs = members[first], members[second]
            for own, other in _match_tiles(cloud[ours], cloud[theirs], trees[second], reach):
                pairs.append(np.column_stack([ours[own], theirs[other]]))
    return np.concatenate(pairs)


def _match_tiles(
    ours: Floats, theirs: Floats, their_index: cKDTree, reach_m: float
) -> Iterator[tuple[Indices, Indices]]:
    """Match two clouds tile by tile, spreading outward from where they overlap most."""
    corners, tile, counts = np.unique(
        np.floor(ours[:, :2] / TILE_M), return_inverse=True, return_counts=True, axis=0
    )
    middles = (corners + 0.5) * TILE_M
    overlap = np.minimum(
        counts, their_index.query_ball_point(middles, TILE_M / 2, return_length=True)
    )
    waiting = overlap >= FEWEST_IN_TILE
    to_matched, shifts = np.full(len(middles), np.inf), np.zeros((len(middles), 3))
    wide_searches = 0
    while waiting.any():
        n = int(np.where(waiting, to_matched, np.inf).argmin())
        reach = NEAR_REACH_M
        if not waiting[n] or to_matched[n] > 3 * TILE_M:
            if (wide_searches := wide_searches + 1) > WIDE_SEARCHES:
                return
            n, reach = int((overlap * waiting).argmax()), max(reach_m, NEAR_REACH_M)
        waiting[n] = False
        own = np.flatnonzero(tile == n)
        own = own[:: 1 + len(own) // MOST_IN_TILE]
        near = their_index.query_ball_point(
            middles[n] + shifts[n, :2], TILE_M / 2 + reach, p=np.inf
        )
        other = np.sort(np.array(near, np.intp))
        if (shift := find_shift(ours[own], theirs[other], reach, shifts[n])) is None:
            continue
        distances = np.linalg.norm(middles - middles[n], axis=1)
        shifts[distances < to_matched] = shift
        to_matched = np.minimum(to_matched, distances)
        pairs = same_fruit(ours[own], theirs[other], shift)
        yield own[pairs[:, 0]], other[pairs[:, 1]]
