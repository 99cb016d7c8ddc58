"""Give a shape's outline, as the camera or the sun sees it.

Within an outline, (a, b) runs from -1 to 1 along its two half-axes.
"""

import numpy as np

from ripemap_simulator.shapes import BALL, BRANCH, CENTRE, FLEX, KIND, LEAF, Shapes, U, V
from ripemap_simulator.vectors import Vector, compiled, cross, dot, length, plus, sized, vector_at

# A leaf turns about its midrib by this many radians for each metre that it sways.
FLUTTER_PER_M = 14.0


@compiled
def outline(shapes: Shapes, n: int, sway: np.ndarray, ray: Vector) -> tuple[Vector, Vector, Vector]:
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
def indices_between(low: float, high: float, count: int) -> range:
    """Give the indices below `count` from `low` to `high`, unsigned, as those index faster."""
    return range(np.uint64(max(low + 1, 0.0)), np.uint64(max(min(high + 1, count), 0.0)))
