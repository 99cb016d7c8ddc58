"""Light a photo: the sun, the sky, the map of shadows, and the camera's exposure."""

import math
from typing import NamedTuple

import numpy as np

from ripemap_simulator.arrays import Floats, Pixels
from ripemap_simulator.scenario import Scenario
from ripemap_simulator.vectors import Vector, as_vector, compiled, dot, plus, sized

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
    map_row: Vector
    """A point's row in the map is the dot product of this with its (x, z, 1)."""
    map_column: Vector
    """The same for its column, with (y, z, 1)."""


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
    map_row, map_column = (as_vector(np.array([1, slant[n], -corner[n]]) / cell_m) for n in (0, 1))
    stops = scenario.exposure_stops * (random.normal() + random.normal(0, 0.12, 3))
    light = Light(
        sun=as_vector(sun),
        sun_strength=1.25 * (1 - scenario.cloud),
        sky_strength=0.42 + 0.75 * scenario.cloud,
        gain=as_vector(BASE_GAIN * 2 ** (stops / 2.2)),
        map_row=map_row,
        map_column=map_column,
    )
    return light, np.full((extent / cell_m).astype(int) + 2, NO_SHADOW, np.float32)


@compiled
def shadow_cell(light: Light, point: Vector) -> tuple[float, float]:
    """Give the column and row of the shadow map on which a point's shadow falls."""
    return (
        dot(light.map_column, (point[1], point[2], 1.0)),
        dot(light.map_row, (point[0], point[2], 1.0)),
    )


@compiled
def sunlit(light: Light, shadows: np.ndarray, point: Vector) -> float:
    """Give the share of the sun that reaches a point, blended from the four nearest cells."""
    x, y = shadow_cell(light, point)
    # This has no branch, because in dappled shade the processor would guess each one wrongly.
    x, y = min(max(x, 0.0), shadows.shape[1] - 2.0), min(max(y, 0.0), shadows.shape[0] - 2.0)
    column, row, one = np.uint32(x), np.uint32(y), np.uint64(1)
    right, down, level = x - column, y - row, point[2] + SHADOW_BIAS_M
    upper = math.copysign(1 - right, level - shadows[row, column])
    upper += math.copysign(right, level - shadows[row, column + one])
    lower = math.copysign(1 - right, level - shadows[row + one, column])
    lower += math.copysign(right, level - shadows[row + one, column + one])
    return 0.5 + 0.5 * (upper + down * (lower - upper))


@compiled
def lit(light: Light, colour: Vector, from_sky: float, from_sun: float, shine: float) -> Vector:
    """Light a surface's RGB by shares of the bluish sky and the warm sun, and expose it.

    Light adds up linearly, and the square root stands for the camera's gamma.
    """
    sky, sun, white = from_sky * light.sky_strength, from_sun * light.sun_strength, shine * 255**2
    return (
        light.gain[0] * math.sqrt(colour[0] ** 2 * (0.9 * sky + 1.05 * sun) + 0.5 * white),
        light.gain[1] * math.sqrt(colour[1] ** 2 * (sky + sun) + 0.53 * white),
        light.gain[2] * math.sqrt(colour[2] ** 2 * (1.18 * sky + 0.92 * sun) + 0.55 * white),
    )


@compiled
def waxy(
    light: Light,
    colour: Vector,
    normal: Vector,
    back: Vector,
    sky: float,
    gloss: float,
    through: float,
) -> tuple[Vector, Vector]:
    """Light a waxy surface, and give its RGB in the shade and in the sun.

    `back` points to the camera, and `through` is the share of sunlight that passes through it.
    """
    facing = dot(normal, light.sun)
    from_sky, from_sun = sky * (0.7 + 0.3 * normal[2]), max(facing, -through * facing)
    # Wax mirrors the sky at a glancing angle, and the sun in a highlight.
    sheen = 0.35 * sky * (1 - min(abs(dot(normal, back)), 1.0)) ** 3
    highlight = max(dot(normal, sized(plus(back, 1.0, light.sun), 1.0)), 0.0) ** 32
    return (
        lit(light, colour, from_sky, 0.0, gloss * sheen),
        lit(light, colour, from_sky, from_sun, gloss * (sheen + highlight * light.sun_strength)),
    )


@compiled
def _level(value: float) -> int:
    """Give a pixel's level, through a shoulder that softens highlights."""
    return int(min(value, 70 + 0.6 * value, 255.0))


@compiled
def pixel_of(colour: Vector, texel: np.int64, times: float, mark: int) -> int:
    """Multiply a colour by a texel and by `times`, and pack it with `mark` as its fourth byte.

    Texels and pixels are RGBA bytes, read as one little-endian number.
    """
    red = _level(colour[0] * times * (texel & 255))
    green = _level(colour[1] * times * (texel >> 8 & 255))
    blue = _level(colour[2] * times * (texel >> 16 & 255))
    return red | green << 8 | blue << 16 | mark << 24


def packed(pixels: Pixels) -> np.ndarray:
    """View RGBA bytes (..., 4) as one number for each pixel."""
    return pixels.view("<u4").reshape(pixels.shape[:-1])
