"""Where the drones fly, and what their instruments believe."""

from typing import NamedTuple

import numpy as np

from ripemap_simulator.optics import FOCAL_PER_WIDTH, Shot
from ripemap_simulator.orchard import Floats
from ripemap_simulator.scenario import Scenario

CANOPY_MIDDLE_M = 1.6
SPEED_M_S = 2.5
TURN_S = 6.0
DRIFT_TIME_S = 90.0
RTK_SIGMA_M = 0.02


class Belief(NamedTuple):
    """A shot's pose as its tags give it. The height is above the ground at the origin."""

    place: Floats
    heading_deg: float
    down_deg: float


def fly(scenario: Scenario) -> list[Shot]:
    """Lines along the rows. Looking obliquely, each strip of rows is flown from both sides."""
    random = np.random.default_rng([scenario.seed, 2])
    oblique = scenario.view == "oblique"
    drop = scenario.height_m - CANOPY_MIDDLE_M
    size = scenario.width_px, scenario.width_px * 9 // 16
    swath = drop * (2**0.5 if oblique else 1) / FOCAL_PER_WIDTH
    strip = drop * (0.85 if oblique else 0.4)
    across = (scenario.rows - 1) * scenario.row_spacing_m
    length = (scenario.trees_per_row - 1) * scenario.tree_spacing_m
    strips = max(1, int(np.ceil((across + scenario.row_spacing_m) / strip - 0.1)))
    middles = across / 2 + (np.arange(strips) - (strips - 1) / 2) * strip
    stops = np.linspace(0, length, 1 + int(np.ceil(length / (swath * (1 - scenario.overlap)))))
    sides = (1, -1) if oblique else (1,)
    lines = [(middle - side * drop * oblique, 90 * side) for side in sides for middle in middles]
    shots = []
    for drone, own in enumerate(np.array_split(np.array(lines), min(scenario.drones, len(lines)))):
        time_s = 0.0
        for number, (x, heading) in enumerate(own):
            for y in stops[:: -1 if number % 2 else 1]:
                place = np.array([x, y, scenario.height_m + scenario.slope * y]) + random.normal(
                    0, 0.12, 3
                )
                aim = (
                    heading + random.normal(0, 1.0),
                    (45 if oblique else 90) + random.normal(0, 0.2),
                )
                shots.append(Shot(drone, time_s, place, *aim, size, scenario.distortion))
                time_s += (stops[1] - stops[0]) / SPEED_M_S
            time_s += TURN_S
    return shots


def believe(scenario: Scenario, shots: list[Shot]) -> list[Belief]:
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
            beliefs[n] = Belief(
                shots[n].place + error, heading, shots[n].down_deg + random.normal(0, 0.1)
            )
    return [beliefs[n] for n in range(len(shots))]


def _drift(times_s: Floats, random: np.random.Generator) -> Floats:
    """A wander in (x, y) about zero, whose root mean square distance is 1."""
    rates, phases = random.normal(0, 2 * np.pi / DRIFT_TIME_S, (2, 4)), random.uniform(0, 7, (2, 4))
    wander = np.cos(times_s[:, None, None] * rates + phases).sum(axis=2)
    wander -= wander.mean(axis=0)
    return wander / (np.sqrt((wander**2).sum(axis=1).mean()) + 1e-9)
