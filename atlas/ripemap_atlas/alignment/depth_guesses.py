"""Guess the depth of fruit that only one photo shows, from the tracked fruit around it.

Fruit hangs among other fruit, or lies on the ground. The constants are judgements.
"""

import numpy as np
from scipy.spatial import cKDTree

from ripemap_atlas.geometry.arrays import Floats
from ripemap_atlas.geometry.camera import Camera

NEIGHBOURS = 12
# A tracked fruit this far to the side of a ray has an eighth of the say of one that is on it.
NEARBY_M, FURTHEST_M = 0.3, 0.45
GROUND_SAY = 0.01
# The standard deviation of the logarithm of a fruit's size.
SIZE_SPREAD = 0.15
# Depths this close to each other support each other.
SAME_DEPTH_M = 0.4


def guess_depths(camera: Camera, fruit: Floats, depths: Floats) -> tuple[Floats, Floats]:
    """Give a depth and its standard deviation for each of (N, 5) fruit whose depth is NaN.

    The depth is NaN, and its deviation 0, where no tracked fruit is near enough to say.
    """
    known = np.isfinite(depths)
    if known.sum() < NEIGHBOURS:
        return np.full((~known).sum(), np.nan), np.zeros((~known).sum())
    singles, tracked, depths = fruit[~known], fruit[known], depths[known]
    pixels_away, nearest = cKDTree(tracked[:, :2]).query(singles[:, :2], NEIGHBOURS)
    aside_m = pixels_away * depths[nearest] / camera.lens.focal_x
    to_ground = camera.terrain.reach(camera.position, camera.rays(singles[:, :2]))
    candidates = np.column_stack([depths[nearest], np.nan_to_num(to_ground, nan=1e3)])
    say = np.column_stack(
        [(1 + (aside_m / NEARBY_M) ** 2) ** -3, np.full(len(singles), GROUND_SAY)]
    )
    sizes = singles[:, 2:3] * candidates / np.median(tracked[:, 2] * depths)
    say *= (1 + (np.log(np.maximum(sizes, 1e-3)) / SIZE_SPREAD) ** 2 / 4) ** -2.5
    agreeing = np.abs(candidates[:, :, None] - candidates[:, None]) < SAME_DEPTH_M
    best = np.einsum("nab,nb->na", agreeing, say).argmax(axis=1)
    guessed = np.average(candidates, 1, say * agreeing[np.arange(len(best)), best])
    errors = np.minimum(np.abs(candidates - guessed[:, None]), camera.range_m)
    is_near = aside_m.min(axis=1) < FURTHEST_M
    return np.where(is_near, guessed, np.nan), np.sqrt(np.average(errors**2, 1, say)) * is_near
