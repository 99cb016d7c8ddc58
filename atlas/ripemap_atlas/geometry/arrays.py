"""Names for the array types that the atlas passes around, and one turn that it often needs."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]


def to_the_right(along: Floats) -> Floats:
    """Level directions, in the last axis, turned a quarter clockwise: across a row."""
    return along[..., ::-1] * (1, -1)
