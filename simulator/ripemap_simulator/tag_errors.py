"""Add the errors of GPS, compass and barometer to the true poses, for the photos' tags."""

from typing import NamedTuple

import numpy as np

from ripemap_simulator.camera import Camera
from ripemap_simulator.orchard import Floats
from ripemap_simulator.scenario import Scenario

DRIFT_TIME_S = 90.0
RTK_SIGMA_M = 0.02


class TaggedPose(NamedTuple):
    """A shot's pose as its tags give it. The height is above the ground at the origin."""

    place: Floats
    heading_deg: float
    down_deg: float


def tagged_poses(scenario: Scenario, shots: list[Camera]) -> list[TaggedPose]:
    random, errors = np.random.default_rng([scenario.seed, 3]), scenario.errors
    beliefs = {}
    for drone in sorted({shot.drone for shot in shots}):
        own = [n for n, shot in enumerate(shots) if shot.drone == drone]
        direction = random.uniform(0, 2 * np.pi)
        yaw_sign, height_sign = random.choice((-1, 1), 2)
        offset = errors.gps_offset_m * np.array([np.cos(direction), np.sin(direction)])
        drift = _drift(np.array([shots[n].time_s for n in own]), random) * errors.gps_drift_m
        for n, wander in zip(own, drift, strict=True):
            error = np.append(offset + wander, height_sign * errors.height_m)
            error += random.normal(0, RTK_SIGMA_M if errors.is_rtk else 0.05, 3)
            heading = shots[n].heading_deg + yaw_sign * errors.yaw_deg
            heading += random.normal(0, 0.15 + 0.1 * errors.yaw_deg)
            beliefs[n] = TaggedPose(
                shots[n].place + error, heading, shots[n].down_deg + random.normal(0, 0.1)
            )
    return [beliefs[n] for n in range(len(shots))]


def _drift(times_s: Floats, random: np.random.Generator) -> Floats:
    """A wander in (x, y) about zero, whose root mean square distance is 1."""
    rates, phases = random.normal(0, 2 * np.pi / DRIFT_TIME_S, (2, 4)), random.uniform(0, 7, (2, 4))
    wander = np.cos(times_s[:, None, None] * rates + phases).sum(axis=2)
    wander -= wander.mean(axis=0)
    return wander / (np.sqrt((wander**2).sum(axis=1).mean()) + 1e-9)
