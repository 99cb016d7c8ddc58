"""Draw shapes into the map of shadows, as the sun sees them."""

import math

import numpy as np

from ripemap_simulator.lighting import Light, shadow_cell
from ripemap_simulator.outlines import indices_between, outline
from ripemap_simulator.shapes import BALL, KIND, LEAF, Shapes
from ripemap_simulator.vectors import compiled, plus


@compiled
def cast_shadows(shapes: Shapes, sway: np.ndarray, light: Light, shadows: np.ndarray) -> None:
    """Raise each cell of the shadow map to the height of the highest shape that covers it."""
    rows, columns = shadows.shape
    for n in range(len(shapes)):
        centre, u, v = outline(shapes, n, sway, light.sun)
        x, y = shadow_cell(light, centre)
        ux, uy = shadow_cell(light, plus(centre, 1.0, u))
        vx, vy = shadow_cell(light, plus(centre, 1.0, v))
        ux, uy, vx, vy = ux - x, uy - y, vx - x, vy - y
        area = ux * vy - uy * vx
        if abs(area) < 1e-6:
            continue
        # The limit of a² + b² makes a leaf a slim ellipse, and leaves a rod its corners.
        limit = 0.85 if shapes[n, KIND] == LEAF else 1.0 if shapes[n, KIND] == BALL else 2.0
        wide, high = math.sqrt(limit * (ux**2 + vx**2)), math.sqrt(limit * (uy**2 + vy**2))
        per_area = 1 / area
        for row in indices_between(y - high, y + high, rows):
            for column in indices_between(x - wide, x + wide, columns):
                a = ((column - x) * vy - (row - y) * vx) * per_area
                b = ((row - y) * ux - (column - x) * uy) * per_area
                inside = (a * a + b * b < limit) & (abs(a) < 1) & (abs(b) < 1)
                height = centre[2] + a * u[2] + b * v[2] if inside else -1e9
                shadows[row, column] = max(shadows[row, column], np.float32(height))
