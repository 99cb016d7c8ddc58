"""Pack what one photo adds to a tree's map of fruit, as a view's `points` holds it."""

import struct
from typing import NamedTuple

import numpy as np

FRUIT_RECORD = np.dtype(
    [
        ("place", "<f2", 3),  # East and north of the trunk, and above the ground, in metres.
        ("ripeness", "<f2"),
        ("ripe", "<f2"),  # The probability that it is ripe, by its variety's rule.
        ("weight", "<f2"),  # What it adds to the count.
        ("own", "<f2"),  # The probability that it is this tree's; 0 if another trunk is nearer.
        ("is_tracked", "?"),
        ("is_fallen", "?"),
    ]
)
"""A landmark on or near a tree. Those of its neighbours help to match two maps of it."""
_HEADER = struct.Struct("<Iee??")


class Sighting(NamedTuple):
    """The landmarks that one photo was the first to find around a tree, and how it saw them."""

    group: int = 0
    """The same for photos that share their tracks; 0 if the photo has none."""
    east: float = 0.0
    north: float = 0.0
    """With `east`, the level part of the unit ray from the camera to the tree."""
    is_distinct: bool = True
    is_scale_known: bool = True
    """Its fruit was sought at a size that the picture or the measured ground confirms."""
    fruit: np.ndarray = np.empty(0, FRUIT_RECORD)

    def pack(self) -> bytes:
        return _HEADER.pack(*self[:-1]) + self.fruit.tobytes()

    @classmethod
    def unpack(cls, packed: bytes) -> "Sighting":
        """Read a view's `points`, which are empty if an earlier release made the view."""
        if not packed:
            return cls()
        fruit = np.frombuffer(packed, FRUIT_RECORD, offset=_HEADER.size)
        return cls._make((*_HEADER.unpack_from(packed), fruit))
