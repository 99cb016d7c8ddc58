"""Shapes: the leaves, balls and rods in 3-D from which a scene is built.

Each is a row of floats, so that compiled code can read it. It has a centre and two half-axes, u and
v. A leaf is flat and spans both. A ball has the radius of u, which points to its blush. A rod runs
along u, and has the radius of v.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Shapes = NDArray[np.float32]
LEAF, BALL, ROD = range(3)
# The column at which each field starts.
CENTRE, U, V, TINT, BACK_TINT = range(0, 15, 3)
KIND, TILE, SKY, GLOSS, BRANCH, FLEX, MARK, COLUMNS = range(15, 23)


def make_shapes(
    kind: int,
    centre: np.ndarray,
    u: ArrayLike,
    v: ArrayLike,
    *,
    tint: ArrayLike,
    tile: ArrayLike,
    back_tint: ArrayLike | None = None,
    sky: ArrayLike = 1.0,
    gloss: ArrayLike = 0.0,
    branch: ArrayLike = 0,
    flex: ArrayLike = 0.0,
    mark: ArrayLike = 0,
) -> Shapes:
    """Pack shapes of one kind, each field being one value for all or one for each.

    `back_tint` is the RGB of a leaf's underside, or of a ball opposite its blush. `sky` is the
    share of the sky's light that reaches a shape. The wind moves it `flex` times as far as the tip
    of its `branch`. `mark` is written beside each pixel that shows it.
    """
    shapes = np.empty((len(centre), COLUMNS), np.float32)
    vectors = centre, u, v, tint, tint if back_tint is None else back_tint
    for column, vector in zip((CENTRE, U, V, TINT, BACK_TINT), vectors, strict=True):
        shapes[:, column : column + 3] = vector
    for column, value in enumerate((kind, tile, sky, gloss, branch, flex, mark), KIND):
        shapes[:, column] = value
    return shapes


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale each of `vectors` (..., 3) to length 1."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
