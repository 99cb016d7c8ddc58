"""Laying two clouds of fruit on each other by their pattern."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ripemap_atlas.alignment.cloud_matching import find_shift, same_fruit

SHIFTS = st.floats(-1.4, 1.4)


def wall(random, count=400):
    """Make the (east, north, height, ripeness) of fruit on 4 m of a row."""
    return random.uniform((-0.4, 0, 0.6, 0), (0.4, 4, 3, 1), (count, 4))


@given(SHIFTS, SHIFTS, st.integers(0, 99))
def test_clouds_that_share_a_third_of_their_fruit_give_their_shift(east, north, seed):
    random = np.random.default_rng(seed)
    fruit = wall(random)
    ours, theirs = fruit[:240], fruit[160:] + np.array([east, north, 0.1, 0])
    theirs[:, :3] += random.normal(0, 0.015, (240, 3))
    shift = find_shift(ours, theirs, reach_m=1.5)
    assert shift == pytest.approx((east, north, 0.1), abs=0.03)
    pairs = same_fruit(ours, theirs, shift)
    assert (pairs[:, 0] - pairs[:, 1] == 160).sum() > 72


@given(st.integers(0, 99))
def test_clouds_of_different_fruit_give_no_shift(seed):
    random = np.random.default_rng(seed)
    assert find_shift(wall(random, 240), wall(random, 240), reach_m=1.5) is None
