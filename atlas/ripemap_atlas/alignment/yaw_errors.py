"""Find photos whose yaw tag is grossly wrong, by comparing their tie points' motion with GPS."""

from collections.abc import Sequence

import numpy as np

from ripemap_atlas.alignment.tie_points import Ties
from ripemap_atlas.geometry.arrays import Floats
from ripemap_atlas.geometry.camera import Camera

SHORTEST_BASELINE_M = 2.0
# Smaller errors are left to the bundle adjustment. This and the other limits are judgements.
LEAST_YAW_ERROR = np.radians(35)
# The least mean resultant length of a camera's votes, which is 1 if they all agree.
AGREEMENT = 0.7


def find_yaw_errors(cameras: Sequence[Camera], ties: Ties) -> Floats:
    """Give the (N,) anticlockwise turns in radians that cameras need; 0 if about right.

    Each tied pair votes for a turn of both its cameras. Ground points are complex: east + i north.
    """
    votes, total_weight = np.zeros(len(cameras), complex), np.zeros(len(cameras))
    for (a, b), pixels in ties.items():
        if not len(pixels):
            continue
        first, second = (
            (cameras[n].on_ground(own) - cameras[n].position)[:, :2] @ (1, 1j)
            for n, own in ((a, pixels[:, :2]), (b, pixels[:, 2:]))
        )
        seen = np.isfinite(first + second)
        baseline = (cameras[b].position - cameras[a].position)[:2] @ (1, 1j)
        if seen.sum() < 4 or abs(baseline) < SHORTEST_BASELINE_M:
            continue
        first, second = first[seen], second[seen]
        # Fit first = turn * second + step (Procrustes). GPS says what the step should be.
        turn = np.exp(1j * np.angle(np.vdot(second - second.mean(), first - first.mean())))
        step = first.mean() - turn * second.mean()
        if 0.5 < abs(step / baseline) < 2:
            weight, error = abs(baseline) * len(first), np.exp(1j * np.angle(baseline / step))
            votes[[a, b]] += weight * error * np.array([1, turn])
            total_weight[[a, b]] += weight
    errors = np.angle(votes)
    return np.where(
        (np.abs(errors) > LEAST_YAW_ERROR) & (np.abs(votes) > AGREEMENT * total_weight), errors, 0
    )
