"""Lay out the drones' flight lines, and the true camera of each photo along them."""

import numpy as np

from ripemap_simulator.arrays import Floats
from ripemap_simulator.camera import SENSOR_WIDTH_MM, Camera
from ripemap_simulator.scenario import Scenario
from ripemap_simulator.terrain import Terrain

# The height above the ground at which the cameras aim.
CANOPY_MIDDLE_M = 1.6
SPEED_M_S = 2.5
TURN_S, BATTERY_SWAP_S = 6.0, 240.0
# No drone flies closer than this to the ground under it.
CLEARANCE_M = 4.5


def true_cameras(scenario: Scenario) -> list[Camera]:
    """Give the true camera of every photo, drone by drone.

    The drones share a lawnmower pattern of lines along the rows. For an oblique view, each strip of
    rows is flown from both sides. A drone's battery swaps come at roughly equal intervals.
    """
    random = np.random.default_rng([scenario.seed, 2, scenario.date.toordinal()])
    batteries = random.spawn(1)[0]
    size = scenario.width_px, scenario.width_px * 9 // 16
    focal_px = scenario.width_px * scenario.focal_35mm / SENSOR_WIDTH_MM
    down_deg = 45 if scenario.view == "oblique" else 90
    stops, headings = _stops(scenario)
    step_s = np.linalg.norm(stops[0, 1, :2] - stops[0, 0, :2]) / SPEED_M_S
    cameras = []
    for drone, lines in enumerate(
        np.array_split(np.arange(len(stops)), min(scenario.drones, len(stops)))
    ):
        route = [
            (turns, headings[line], stop)
            for turns, line in enumerate(lines)
            for stop in stops[line, :: -1 if turns % 2 else 1]
        ]
        swaps = np.arange(scenario.battery_swaps) + batteries.uniform(
            0.6, 1.4, scenario.battery_swaps
        )
        swaps *= len(route) / (scenario.battery_swaps + 1)
        for number, (turns, heading, stop) in enumerate(route):
            take_off = int(np.searchsorted(swaps, number))
            cameras.append(
                Camera(
                    drone=drone,
                    time_s=float(number * step_s + turns * TURN_S + take_off * BATTERY_SWAP_S),
                    position=stop + random.normal(0, 0.12, 3),
                    heading_deg=heading + random.normal(0, 1.0),
                    down_deg=down_deg + random.normal(0, 0.2),
                    size=size,
                    k1=scenario.distortion,
                    focal_px=focal_px,
                    take_off=take_off,
                )
            )
    return cameras


def _stops(scenario: Scenario) -> tuple[Floats, Floats]:
    """Give where each photo is planned, as (lines, stops, 3), and the heading on each line."""
    oblique = scenario.view == "oblique"
    drop = scenario.height_m - CANOPY_MIDDLE_M
    view_width = drop * SENSOR_WIDTH_MM / scenario.focal_35mm
    swath, strip = view_width * np.array((2**0.5, 0.7225) if oblique else (1, 0.34))
    across = (scenario.rows - 1) * scenario.row_spacing_m
    length = (scenario.trees_per_row - 1) * scenario.tree_spacing_m
    breadth = across + scenario.row_spacing_m
    strips = max(1, int(np.ceil(breadth / strip - 0.1)))
    middles = across / 2 + (np.arange(strips) - (strips - 1) / 2) * breadth / strips
    along = np.linspace(0, length, 1 + int(np.ceil(length / (swath * (1 - scenario.overlap)))))
    sides = np.repeat((1, -1) if oblique else (1,), strips)
    aims = np.array([[(x, y) for y in along] for x in np.resize(middles, len(sides))])
    terrain = Terrain(scenario)
    stops = terrain.on_ground(aims)
    if not scenario.terrain_following:
        stops[..., 2] = stops[..., 2].max()
    stops[..., 0] -= sides[:, None] * drop * oblique
    stops[..., 2] = np.maximum(
        stops[..., 2] + scenario.height_m, terrain.height(stops) + CLEARANCE_M
    )
    return stops, 90.0 * sides
