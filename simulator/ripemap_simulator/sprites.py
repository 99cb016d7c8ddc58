"""Sprites: the small pictures of leaves and fruit from which a scene is painted."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ripemap_simulator.orchard import Indices

Sprite = NDArray[np.uint8]
"""A square of RGB, and a fourth channel that is 0 where it is clear."""
LEAF_CLUMP_M = 0.36


class SpriteSet(NamedTuple):
    leaves: list[Sprite]
    fruit: list[Sprite]
    worn_by_fruit: Indices
    fruit_margin: float
    """A fruit sprite's width, in widths of its fruit."""
