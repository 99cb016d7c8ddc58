"""Draw shapes through a depth buffer, lit by a sun that casts shadows.

A shape is small, so the projection is taken to be affine over it. Within a shape, (a, b) runs from
-1 to 1 along its two half-axes. Numba's cache does not notice a change to a function in another
file, so delete `__pycache__` after editing one that is called from here.
"""

import math
from typing import NamedTuple

import numpy as np

from ripemap_simulator.camera import WIDEST_R2
from ripemap_simulator.lighting import Light, shadow_cell, sunlit, write_pixel
from ripemap_simulator.shapes import (
    BACK_TINT,
    BALL,
    BRANCH,
    CENTRE,
    FLEX,
    GLOSS,
    KIND,
    LEAF,
    MARK,
    SKY,
    TILE,
    TINT,
    Shapes,
    U,
    V,
)
from ripemap_simulator.tiles import NEUTRAL, TILE_PX
from ripemap_simulator.vectors import Vector, compiled, cross, dot, length, plus, sized, vector_at

# A leaf turns about its midrib by this many radians for each metre that it sways.
FLUTTER_PER_M = 14.0
# The share of sunlight that passes through a leaf.
TRANSLUCENCY = 0.3


class View(NamedTuple):
    """A camera, in the form that compiled code reads."""

    position: Vector
    right: Vector
    down: Vector
    sight: Vector
    focal_px: float
    k1: float


@compiled
def _posed(shapes: Shapes, n: int, sway: np.ndarray, ray: Vector) -> tuple[Vector, Vector, Vector]:
    """Give a shape's centre in the wind, and the half-axes of its outline as seen along `ray`."""
    gust, flex = vector_at(sway, int(shapes[n, BRANCH]), np.int64(0)), np.float64(shapes[n, FLEX])
    centre = plus(vector_at(shapes, n, np.int64(CENTRE)), flex, gust)
    u, v = vector_at(shapes, n, np.int64(U)), vector_at(shapes, n, np.int64(V))
    if shapes[n, KIND] == LEAF:
        twist = FLUTTER_PER_M * flex * dot(gust, u) / dot(u, u)
        return centre, u, sized(plus(v, twist, cross(u, v)), length(v))
    if shapes[n, KIND] == BALL:
        u = sized(cross(ray, (1e-3, 0.0, 1.0)), length(u))
    return centre, u, sized(cross(ray, u), length(v))


@compiled
def _span(slope: float, offset: float) -> tuple[float, float]:
    """Give the range of x in which slope * x + offset lies between -1 and 1."""
    run = 1 / (slope if abs(slope) > 1e-9 else 1e-9)
    return -offset * run - abs(run), -offset * run + abs(run)


@compiled
def cast_shadows(shapes: Shapes, sway: np.ndarray, light: Light, shadows: np.ndarray) -> None:
    """Raise each cell of the shadow map to the height of the highest shape that covers it."""
    rows, columns = shadows.shape
    for n in range(len(shapes)):
        centre, u, v = _posed(shapes, n, sway, light.sun)
        x, y = shadow_cell(light, centre)
        ux, uy = shadow_cell(light, plus(centre, 1.0, u))
        vx, vy = shadow_cell(light, plus(centre, 1.0, v))
        ux, uy, vx, vy = ux - x, uy - y, vx - x, vy - y
        area = ux * vy - uy * vx
        if abs(area) < 1e-6:
            continue
        limit = 0.85 if shapes[n, KIND] == LEAF else 1.0 if shapes[n, KIND] == BALL else 2.0
        wide, high, per_area = abs(ux) + abs(vx), abs(uy) + abs(vy), 1 / area
        for row in range(max(int(y - high + 1), 0), min(int(y + high + 1), rows)):
            for column in range(max(int(x - wide + 1), 0), min(int(x + wide + 1), columns)):
                a = ((column - x) * vy - (row - y) * vx) * per_area
                b = ((row - y) * ux - (column - x) * uy) * per_area
                inside = (a * a + b * b < limit) & (abs(a) < 1) & (abs(b) < 1)
                height = centre[2] + a * u[2] + b * v[2] if inside else -1e9
                shadows[row, column] = max(shadows[row, column], np.float32(height))


@compiled
def _project(view: View, point: Vector) -> Vector:
    """Give a point's pixel, from the picture's middle, and its depth, or 0 if out of sight."""
    ray = plus(point, -1.0, view.position)
    depth = max(dot(ray, view.sight), 1e-3)
    x, y = dot(ray, view.right) / depth, dot(ray, view.down) / depth
    scale = view.focal_px * (1 + view.k1 * (x * x + y * y))
    return scale * x, scale * y, depth if x * x + y * y < WIDEST_R2 and depth > 1 else 0.0


@compiled
def draw_shapes(
    shapes: Shapes,
    sway: np.ndarray,
    tiles: np.ndarray,
    view: View,
    light: Light,
    shadows: np.ndarray,
    canvas: np.ndarray,
    depths: np.ndarray,
) -> None:
    """Draw each pixel of `shapes` that is nearer than `depths`, with its mark as a fourth channel.

    `sway` gives how far the wind has moved the tip of each branch.
    """
    rows, columns = depths.shape
    for n in range(len(shapes)):
        back = sized(plus(view.position, -1.0, vector_at(shapes, n, np.int64(CENTRE))), 1.0)
        centre, u, v = _posed(shapes, n, sway, back)
        x, y, depth = _project(view, centre)
        ux, uy, u_depth = _project(view, plus(centre, 1.0, u))
        vx, vy, v_depth = _project(view, plus(centre, 1.0, v))
        ux, uy, vx, vy = ux - x, uy - y, vx - x, vy - y
        x, y, area = x + columns / 2 - 0.5, y + rows / 2 - 0.5, ux * vy - uy * vx
        wide, high = abs(ux) + abs(vx), abs(uy) + abs(vy)
        if min(depth, u_depth, v_depth) == 0 or abs(area) < 1e-4 or not -wide < x < columns + wide:
            continue
        kind, tile = int(shapes[n, KIND]), int(shapes[n, TILE])
        tint, back_tint = (
            vector_at(shapes, n, np.int64(TINT)),
            vector_at(shapes, n, np.int64(BACK_TINT)),
        )
        blush = sized(vector_at(shapes, n, np.int64(U)), 0.5)
        along, across, face = sized(u, 1.0), sized(v, 1.0), sized(cross(u, v), 1.0)
        if dot(face, back) < 0:
            face = sized(face, -1.0)
            tint = back_tint if kind == LEAF else tint
        bulge = 0.0 if kind == LEAF else length(v)
        halfway = sized(plus(back, 1.0, light.sun), 1.0)
        sky, gloss, mark = np.float64(shapes[n, SKY]), shapes[n, GLOSS], np.uint8(shapes[n, MARK])
        a_step, b_step, a_rise, b_rise = vy / area, -uy / area, -vx / area, ux / area
        for row in range(max(int(y - high + 1), 0), min(int(y + high + 1), rows)):
            a_first, a_last = _span(a_step, a_rise * (row - y))
            b_first, b_last = _span(b_step, b_rise * (row - y))
            first, last = x + max(a_first, b_first, -wide), x + min(a_last, b_last, wide)
            for column in range(max(int(first + 1), 0), min(int(last + 1), columns)):
                a = a_step * (column - x) + a_rise * (row - y)
                b = b_step * (column - x) + b_rise * (row - y)
                here = depth + a * (u_depth - depth) + b * (v_depth - depth)
                if here - bulge >= depths[row, column]:
                    continue
                i = min(max(int((b + 1) * (TILE_PX / 2)), 0), TILE_PX - 1)
                j = min(max(int((a + 1) * (TILE_PX / 2)), 0), TILE_PX - 1)
                if not tiles[tile, i, j, 3]:
                    continue
                point, colour = plus(plus(centre, a, u), b, v), tint
                if kind == LEAF:
                    # A leaf is folded along its midrib, and curls from stalk to point.
                    fold = math.copysign(0.22, b) + 0.15 * b
                    normal = sized(plus(plus(face, -fold, across), 0.35 * a, along), 1.0)
                    facing = dot(normal, light.sun)
                    facing = max(facing, -TRANSLUCENCY * facing)
                else:
                    bend = a if kind == BALL else 0.0
                    out = math.sqrt(max(1 - bend * bend - b * b, 0.0))
                    here -= out * bulge
                    if out == 0 or here >= depths[row, column]:
                        continue
                    normal = plus(plus(sized(face, out), b, across), bend, along)
                    point, facing = plus(point, out * bulge, face), max(dot(normal, light.sun), 0.0)
                    colour = plus(tint, 0.5 - dot(normal, blush), plus(back_tint, -1.0, tint))
                sun = sunlit(light, shadows, point) if facing > 0 else 0.0
                colour = (
                    colour[0] * tiles[tile, i, j, 0] * (1 / NEUTRAL),
                    colour[1] * tiles[tile, i, j, 1] * (1 / NEUTRAL),
                    colour[2] * tiles[tile, i, j, 2] * (1 / NEUTRAL),
                )
                # Wax mirrors the sun in a highlight, and the sky at a glancing angle.
                shine = max(dot(normal, halfway), 0.0) ** 32 * sun * light.sun_strength
                shine += 0.35 * sky * (1 - min(abs(dot(normal, back)), 1.0)) ** 3
                from_sky = sky * (0.7 + 0.3 * normal[2])
                write_pixel(
                    canvas, row, column, light, colour, from_sky, sun * facing, gloss * shine
                )
                canvas[row, column, 3], depths[row, column] = mark, here
