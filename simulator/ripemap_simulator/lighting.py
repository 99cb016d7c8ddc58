"""Light a photo: the sun, the sky, the map of shadows, and the camera's exposure."""

import math
from typing import NamedTuple

import numpy as np

from ripemap_simulator.arrays import Floats
from ripemap_simulator.scenario import Scenario
from ripemap_simulator.vectors import Vector, as_vector, compiled

# The shadow map's cells are this wide, unless there would be more than `MOST_CELLS` of them.
CELL_M, MOST_CELLS = 0.014, 8e6
# A surface is shaded only by what is this much higher, so that it does not shade itself.
SHADOW_BIAS_M = 0.025
NO_SHADOW = -1e9
# This brings foliage to about the brightness that it has in real drone photos.
BASE_GAIN = 1.55


class Light(NamedTuple):
    """The light of one photo, and where its shadow map lies.

    The map is the plane z = 0. Each cell holds the height at which the sun's ray to it is stopped.
    """

    sun: Vector
    """The unit vector towards the sun."""
    sun_strength: float
    sky_strength: float
    gain: Vector
    """Exposure and white balance, for red, green and blue."""
    map_x: Vector
    """A point's column in the map is the dot product of this with its (x, z, 1)."""
    map_y: Vector
    """The same for its row, with (y, z, 1)."""


def sun_direction(scenario: Scenario, bearing_deg: float) -> Floats:
    """Give the unit vector towards the sun in the frame of rows that run on `bearing_deg`."""
    turn, rise = np.radians([scenario.sun_azimuth_deg - bearing_deg, scenario.sun_elevation_deg])
    return np.array([np.sin(turn) * np.cos(rise), np.cos(turn) * np.cos(rise), np.sin(rise)])


def light_photo(
    scenario: Scenario, sun: Floats, centres: Floats, reach_m: float, random: np.random.Generator
) -> tuple[Light, np.ndarray]:
    """Give a photo's light, and an empty shadow map for all within `reach_m` of `centres`."""
    slant = -sun[:2] / sun[2]
    spots = centres[:, :2] + centres[:, 2:] * slant if len(centres) else np.zeros((1, 2))
    corner = spots.min(axis=0) - reach_m / sun[2]
    extent = spots.max(axis=0) + reach_m / sun[2] - corner
    cell_m = max(CELL_M, np.sqrt(extent.prod() / MOST_CELLS))
    map_x, map_y = (as_vector(np.array([1, slant[n], -corner[n]]) / cell_m) for n in (0, 1))
    stops = scenario.exposure_stops * (random.normal() + random.normal(0, 0.12, 3))
    light = Light(
        sun=as_vector(sun),
        sun_strength=1.25 * (1 - scenario.cloud),
        sky_strength=0.42 + 0.75 * scenario.cloud,
        gain=as_vector(BASE_GAIN * 2 ** (stops / 2.2)),
        map_x=map_x,
        map_y=map_y,
    )
    return light, np.full((extent[::-1] / cell_m).astype(int) + 2, NO_SHADOW, np.float32)


@compiled
def shadow_cell(light: Light, point: Vector) -> tuple[float, float]:
    """Give the column and row of the shadow map on which a point's shadow falls."""
    return (
        light.map_x[0] * point[0] + light.map_x[1] * point[2] + light.map_x[2],
        light.map_y[0] * point[1] + light.map_y[1] * point[2] + light.map_y[2],
    )


@compiled
def sunlit(light: Light, shadows: np.ndarray, point: Vector) -> float:
    """Give the share of the sun that reaches a point, blended from the four nearest cells."""
    x, y = shadow_cell(light, point)
    if not (0 <= x < shadows.shape[1] - 1 and 0 <= y < shadows.shape[0] - 1):
        return 1.0
    column, row, level = np.uint64(x), np.uint64(y), point[2] + SHADOW_BIAS_M
    right, down, one = x - column, y - row, np.uint64(1)
    upper = (shadows[row, column] < level) * (1 - right)
    upper += (shadows[row, column + one] < level) * right
    lower = (shadows[row + one, column] < level) * (1 - right)
    lower += (shadows[row + one, column + one] < level) * right
    return upper + down * (lower - upper)


@compiled
def _level(linear: float, gain: float) -> float:
    """Turn light into a pixel's level, with a gamma of 2 and a shoulder that softens highlights."""
    level = gain * math.sqrt(linear)
    return min(level, 70 + 0.6 * level, 255.0)


@compiled
def write_pixel(
    canvas: np.ndarray,
    row: int,
    column: int,
    light: Light,
    colour: Vector,
    from_sky: float,
    from_sun: float,
    shine: float,
) -> None:
    """Light a surface's RGB by shares of the bluish sky and the warm sun, and expose it."""
    sky, sun, white = from_sky * light.sky_strength, from_sun * light.sun_strength, shine * 255**2
    red = colour[0] ** 2 * (0.9 * sky + 1.05 * sun) + 0.5 * white
    green = colour[1] ** 2 * (sky + sun) + 0.53 * white
    blue = colour[2] ** 2 * (1.18 * sky + 0.92 * sun) + 0.55 * white
    canvas[row, column, 0] = _level(red, light.gain[0])
    canvas[row, column, 1] = _level(green, light.gain[1])
    canvas[row, column, 2] = _level(blue, light.gain[2])
