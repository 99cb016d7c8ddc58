"""Find photos whose yaw is far out, from how the ground moves between them and their neighbours."""

from collections.abc import Mapping, Sequence

import numpy as np

from ripemap_atlas.geometry.arrays import Floats
from ripemap_atlas.geometry.camera import Camera

Ties = Mapping[tuple[int, int], Floats]
SHORTEST_BASELINE_M = 2.0
FAR_OUT = np.radians(35)
AGREEMENT = 0.7


def find_yaw_errors(cameras: Sequence[Camera], ties: Ties) -> Floats:
    """For each camera, the anticlockwise turn in radians that it needs; 0 if it is about right."""
    votes, cast = np.zeros(len(cameras), complex), np.zeros(len(cameras))
    for (a, b), pixels in ties.items():
        ours, theirs = (
            (cameras[n].on_ground(own) - cameras[n].position)[:, :2] @ (1, 1j)
            for n, own in ((a, pixels[:, :2]), (b, pixels[:, 2:]))
        )
        seen = np.isfinite(ours + theirs)
        baseline = (cameras[b].position - cameras[a].position)[:2] @ (1, 1j)
        if seen.sum() < 4 or abs(baseline) < SHORTEST_BASELINE_M:
            continue
        ours, theirs = ours[seen], theirs[seen]
        # In the first camera's terms, ours = turn * theirs + step, and GPS says what step should
        # be.
        turn = np.exp(1j * np.angle(np.vdot(theirs - theirs.mean(), ours - ours.mean())))
        step = ours.mean() - turn * theirs.mean()
        if 0.5 < abs(step / baseline) < 2:
            weight, fault = abs(baseline) * len(ours), np.exp(1j * np.angle(baseline / step))
            votes[[a, b]] += weight * fault * np.array([1, turn])
            cast[[a, b]] += weight
    faults = np.angle(votes)
    return np.where((np.abs(faults) > FAR_OUT) & (np.abs(votes) > AGREEMENT * cast), faults, 0)
