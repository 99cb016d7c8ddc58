"""The simulated worlds on which counting is scored, each a function from a seed to a scenario.

The seed also varies the light, the wind, the lens and the place, so that no one setting can be
tuned to. Each world is small: about 110 trees, or 40 round ones, in at most 36 photos.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ripemap_simulator.scenario import ORDINARY_ERRORS, Scenario

WALL = {"form": "wall", "rows": 4, "trees_per_row": 28}
ROUND = {"form": "round", "rows": 4, "trees_per_row": 10}
V_TRELLIS = {"form": "v_trellis", "rows": 4, "trees_per_row": 28}
SPINDLE = {"form": "spindle", "rows": 4, "trees_per_row": 26}
ORDINARY = {"errors": ORDINARY_ERRORS, "lens_data": False}
SLOPE = 0.2
SLOPE_TOP_M = SLOPE * 27 * 0.9


def world(height_m: float = 10.8, **fixed: Any) -> Callable[[int], Scenario]:
    """Make a world that has the `fixed` fields of `Scenario`, and varies the rest by seed.

    `height_m` is for a 29.4 mm lens. It is scaled with the lens, so that the photos cover as much.
    """

    def scenario(seed: int) -> Scenario:
        random = np.random.default_rng([seed, 100])
        focal_35mm = random.uniform(26, 33)
        varied = {
            "lon": random.uniform(-125, 175),
            "lat": random.uniform(32, 54),
            "bearing_deg": random.uniform(0, 360),
            "sun_azimuth_deg": random.uniform(110, 250),
            "sun_elevation_deg": random.uniform(30, 65),
            "cloud": random.beta(0.7, 2),
            "wind_m": random.uniform(0.008, 0.03),
            "exposure_stops": random.uniform(0.1, 0.35),
            "blur_px": random.uniform(0, 0.6),
            "fruit_mm": random.uniform(66, 78),
            "fallen_share": random.uniform(0.03, 0.1),
            "tape_share": random.uniform(0.04, 0.15),
            "distortion": random.uniform(-0.11, 0.01),
            "focal_35mm": focal_35mm,
            "height_m": 1.6 + (height_m - 1.6) * focal_35mm / 29.4,
        }
        return Scenario(seed=seed, **{"drones": 1, "overlap": 0.79} | varied | fixed)

    return scenario


WORLDS: dict[str, Callable[[int], Scenario]] = {
    "wall_rtk": world(**WALL),
    "wall_ordinary": world(**WALL, **ORDINARY),
    "wall_battery_swap": world(**WALL, **ORDINARY, battery_swaps=1, swap_rise_m=4),
    "round": world(**ROUND, height_m=13.5, overlap=0.76),
    "wall_dry_grass": world(**WALL, ground="dry"),
    "slope_no_heights": world(**WALL, slope=SLOPE, map_heights=False),
    "slope_from_top": world(**WALL, slope=SLOPE, launch_m=SLOPE_TOP_M),
    "down": world(**WALL, view="down", height_m=13.7, overlap=0.84),
    "v_trellis": world(**V_TRELLIS),
    "red_soil_hills": world(
        **SPINDLE, **ORDINARY, ground="red_soil", hills_m=2, cross_slope=0.05, map_heights=False
    ),
    "spindle_launched_high": world(**SPINDLE, launch_m=3),
}
