"""Sprites: the small pictures of leaves and fruit from which a scene is painted."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ripemap_simulator.orchard import Indices

Sprite = NDArray[np.uint8]
"""An RGB picture with a fourth channel, which is 0 where it is transparent."""
# The width of a clump of leaves.
LEAF_CLUMP_M = 0.36


class SpriteSet(NamedTuple):
    """The sprites of one scene."""

    leaves: list[Sprite]
    fruit: list[Sprite]
    sprite_of_fruit: Indices
    """For each fruit of the orchard, the index of its sprite in `fruit`."""
    fruit_margin: float
    """A fruit sprite's width, in widths of its fruit."""
