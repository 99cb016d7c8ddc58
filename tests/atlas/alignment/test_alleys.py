"""Following a ground robot along the alleys between rows."""

import numpy as np
import pytest

from ripemap_atlas.alignment.alleys import follow_alleys
from tests.support.orchards import grid_orchard


def test_a_robot_changes_alley_only_at_the_ends():
    orchard, north = grid_orchard(5, 80), np.arange(-4.0, 84)
    true = np.concatenate(
        [
            np.column_stack([np.full(len(north), x), way])
            for x, way in ((5.25, north), (8.75, north[::-1]))
        ]
    )
    track = true + np.column_stack([2.4 * np.sin(np.arange(len(true)) / 6), np.zeros(len(true))])
    origin = orchard.xy[0]
    found = follow_alleys(orchard, track + origin, 2.5)
    inside = (true[:, 1] > 4) & (true[:, 1] < 75)
    assert np.abs(track - true)[inside].max() > 3.5 / 2
    assert (track + found.shift)[inside] == pytest.approx(true[inside], abs=0.01)
