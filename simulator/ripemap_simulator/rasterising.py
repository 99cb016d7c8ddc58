"""Draw shapes through a depth buffer, lit by a sun that casts shadows.

A shape is small, so the projection is taken to be affine over it.
"""

import math
from typing import NamedTuple

import numpy as np

from ripemap_simulator.camera import WIDEST_R2
from ripemap_simulator.lighting import Light, pixel_of, sunlit, waxy
from ripemap_simulator.outlines import indices_between, outline
from ripemap_simulator.shapes import (
    BACK_TINT,
    BALL,
    CENTRE,
    GLOSS,
    KIND,
    LEAF,
    MARK,
    SKY,
    TILE,
    TINT,
    Shapes,
    U,
)
from ripemap_simulator.tiles import NEUTRAL, TILE_PX
from ripemap_simulator.vectors import (
    Vector,
    blend,
    compiled,
    cross,
    dot,
    length,
    plus,
    sized,
    vector_at,
)

# The share of sunlight that passes through a leaf.
TRANSLUCENCY = 0.3
# The slope of each half of a leaf, and how much its curl brightens one end.
FOLD, CURL = 0.28, 0.13


class View(NamedTuple):
    """A camera, in the form that compiled code reads."""

    position: Vector
    right: Vector
    down: Vector
    sight: Vector
    focal_px: float
    k1: float


@compiled
def _span(slope: float, offset: float) -> tuple[float, float]:
    """Give the range of x in which slope * x + offset lies between -1 and 1."""
    run = 1 / (slope if abs(slope) > 1e-9 else 1e-9)
    return -offset * run - abs(run), -offset * run + abs(run)


@compiled
def _texel_at(share: float) -> np.uint64:
    return np.uint64(min(max((share + 1) * (TILE_PX / 2), 0.0), TILE_PX - 1))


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
        centre, u, v = outline(shapes, n, sway, back)
        x, y, depth = _project(view, centre)
        ux, uy, u_depth = _project(view, plus(centre, 1.0, u))
        vx, vy, v_depth = _project(view, plus(centre, 1.0, v))
        ux, uy, vx, vy = ux - x, uy - y, vx - x, vy - y
        x, y, area = x + columns / 2 - 0.5, y + rows / 2 - 0.5, ux * vy - uy * vx
        wide, high = abs(ux) + abs(vx), abs(uy) + abs(vy)
        in_picture = -wide < x < columns + wide and -high < y < rows + high
        if min(depth, u_depth, v_depth) == 0 or abs(area) < 1e-4 or not in_picture:
            continue
        is_leaf, is_ball = shapes[n, KIND] == LEAF, shapes[n, KIND] == BALL
        tile, mark = np.uint64(shapes[n, TILE]), int(shapes[n, MARK])
        sky, gloss = np.float64(shapes[n, SKY]), np.float64(shapes[n, GLOSS])
        tint = vector_at(shapes, n, np.int64(TINT))
        back_tint = vector_at(shapes, n, np.int64(BACK_TINT))
        blush = sized(vector_at(shapes, n, np.int64(U)), 0.5)
        along, across, face = sized(u, 1.0), sized(v, 1.0), sized(cross(u, v), 1.0)
        if dot(face, back) < 0:
            face = sized(face, -1.0)
            tint = back_tint if is_leaf else tint
        # A leaf is folded along its midrib, so each half is lit once.
        left = waxy(
            light, tint, sized(plus(face, FOLD, across), 1.0), back, sky, gloss, TRANSLUCENCY
        )
        right = waxy(
            light, tint, sized(plus(face, -FOLD, across), 1.0), back, sky, gloss, TRANSLUCENCY
        )
        curl = CURL * (along[2] + dot(along, light.sun)) if is_leaf else 0.0
        bulge = 0.0 if is_leaf else length(v)
        a_step, b_step, a_rise, b_rise = vy / area, -uy / area, -vx / area, ux / area
        for row in indices_between(y - high, y + high, rows):
            a_first, a_last = _span(a_step, a_rise * (row - y))
            b_first, b_last = _span(b_step, b_rise * (row - y))
            first, last = x + max(a_first, b_first, -wide), x + min(a_last, b_last, wide)
            for column in indices_between(first, last, columns):
                a = a_step * (column - x) + a_rise * (row - y)
                b = b_step * (column - x) + b_rise * (row - y)
                here = depth + a * (u_depth - depth) + b * (v_depth - depth)
                if here - bulge >= depths[row, column]:
                    continue
                texel = np.int64(tiles[tile, _texel_at(b), _texel_at(a)])
                if not texel >> 24:
                    continue
                point = plus(plus(centre, a, u), b, v)
                shade, sun = left if b < 0 else right
                if not is_leaf:
                    bend = a if is_ball else 0.0
                    out = math.sqrt(max(1 - bend * bend - b * b, 0.0))
                    here -= out * bulge
                    if out == 0 or here >= depths[row, column]:
                        continue
                    point = plus(point, out * bulge, face)
                    normal = plus(plus(sized(face, out), b, across), bend, along)
                    skin = blend(tint, back_tint, 0.5 - dot(normal, blush))
                    shade, sun = waxy(light, skin, normal, back, sky, gloss, 0.0)
                colour = blend(shade, sun, sunlit(light, shadows, point))
                canvas[row, column] = pixel_of(colour, texel, (1 + curl * a) / NEUTRAL, mark)
                depths[row, column] = here
