"""Lay out the drones' flight lines, and the true camera of each photo along them."""

import numpy as np

from ripemap_simulator.camera import FOCAL_PER_WIDTH, Camera
from ripemap_simulator.scenario import Scenario

# The height above the ground at which the cameras aim.
CANOPY_MIDDLE_M = 1.6
SPEED_M_S = 2.5
TURN_S = 6.0


def true_cameras(scenario: Scenario) -> list[Camera]:
    """Give the true camera of every photo, drone by drone.

    The drones share a lawnmower pattern of lines along the rows. For an oblique view, each strip of
    rows is flown from both sides.
    """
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
    cameras = []
    for drone, own_lines in enumerate(
        np.array_split(np.array(lines), min(scenario.drones, len(lines)))
    ):
        time_s = 0.0
        for number, (x, heading) in enumerate(own_lines):
            for y in stops[:: -1 if number % 2 else 1]:
                position = np.array([x, y, scenario.height_m + scenario.slope * y]) + random.normal(
                    0, 0.12, 3
                )
                aim = (
                    heading + random.normal(0, 1.0),
                    (45 if oblique else 90) + random.normal(0, 0.2),
                )
                cameras.append(Camera(drone, time_s, position, *aim, size, scenario.distortion))
                time_s += (stops[1] - stops[0]) / SPEED_M_S
            time_s += TURN_S
    return cameras
