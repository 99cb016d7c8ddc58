"""Add the errors of GPS, compass and barometer to the true poses, for the photos' tags."""

from typing import NamedTuple

import numpy as np

from ripemap_simulator.arrays import Floats
from ripemap_simulator.camera import Camera
from ripemap_simulator.scenario import Scenario

# The usual period of GPS drift.
DRIFT_TIME_S = 90.0
# The standard deviation of an RTK position along each axis.
RTK_SIGMA_M = 0.02
# The standard deviation of a take-off's error of GPS altitude, as a share of its error of position.
VERTICAL_SHARE = 0.8


class TaggedPose(NamedTuple):
    """A camera's pose as its photo's tags give it, with errors, in the orchard's frame."""

    position: Floats
    heading_deg: float
    down_deg: float
    above_launch_m: float
    """The barometer's height above the take-off. That of `position` is from GPS."""


def tagged_poses(scenario: Scenario, cameras: list[Camera]) -> list[TaggedPose]:
    """Give the pose that each camera's tags will claim.

    Each take-off has its own datum of height, its own constant errors of GPS, yaw and barometer,
    and its own slow drift. Each photo adds a little noise.
    """
    random, errors = (
        np.random.default_rng([scenario.seed, 3, scenario.date.toordinal()]),
        scenario.errors,
    )
    poses = {}
    for sortie in sorted({(camera.drone, camera.take_off) for camera in cameras}):
        own = [n for n, camera in enumerate(cameras) if (camera.drone, camera.take_off) == sortie]
        launch_m = scenario.launch_m + sortie[1] * scenario.swap_rise_m
        direction = random.uniform(0, 2 * np.pi)
        yaw_sign, height_sign = random.choice((-1, 1), 2)
        offset = errors.gps_offset_m * np.array(
            [np.cos(direction), np.sin(direction), random.normal(0, VERTICAL_SHARE)]
        )
        drift = _drift(np.array([cameras[n].time_s for n in own]), random) * errors.gps_drift_m
        for n, wander in zip(own, drift, strict=True):
            camera = cameras[n]
            position = camera.position + random.normal(0, RTK_SIGMA_M if errors.is_rtk else 0.05, 3)
            above_launch_m = position[2] - launch_m + height_sign * errors.height_m
            position += offset + np.append(wander, 0)
            heading = camera.heading_deg + yaw_sign * errors.yaw_deg
            heading += random.normal(0, 0.15 + 0.1 * errors.yaw_deg)
            down = camera.down_deg + random.normal(0, 0.1)
            poses[n] = TaggedPose(position, heading, down, above_launch_m)
    return [poses[n] for n in range(len(cameras))]


def _drift(times_s: Floats, random: np.random.Generator) -> Floats:
    """Give a smooth random drift in (x, y) about zero, whose root mean square distance is 1."""
    rates, phases = random.normal(0, 2 * np.pi / DRIFT_TIME_S, (2, 4)), random.uniform(0, 7, (2, 4))
    wander = np.cos(times_s[:, None, None] * rates + phases).sum(axis=2)
    wander -= wander.mean(axis=0)
    return wander / (np.sqrt((wander**2).sum(axis=1).mean()) + 1e-9)
