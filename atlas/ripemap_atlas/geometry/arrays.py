"""Name the array types that the atlas passes around, and give the direction across a row."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]


def to_the_right(along: Floats) -> Floats:
    """Turn (..., 2) vectors of (east, north) a quarter clockwise: from along a row to across."""
    return along[..., ::-1] * (1, -1)


def row_axes(bearing_deg: float) -> Floats:
    """Give the (2, 2) unit vectors across and along rows of a bearing, clockwise from north.

    >>> (row_axes(90).round() + 0).tolist()
    [[0.0, -1.0], [1.0, 0.0]]
    """
    along = np.array([np.sin(np.radians(bearing_deg)), np.cos(np.radians(bearing_deg))])
    return np.array([to_the_right(along), along])
