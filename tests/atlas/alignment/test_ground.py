"""Measuring the ground under points that mostly lie on trees."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ripemap_atlas.alignment.ground import measure_ground

SLOPES = st.floats(-0.25, 0.25)


@given(SLOPES, SLOPES, st.floats(-40, 40), st.floats(0, 0.5), st.integers(0, 99))
def test_the_ground_is_found_under_rows_of_trees(east, north, level, hills, seed):
    random = np.random.default_rng(seed)

    def true_height(xy):
        return level + xy @ (east, north) + hills * np.sin(xy[:, 1] / 8)

    xy = random.uniform(0, 30, (6000, 2))
    on_tree = xy[:, 0] % 3.3 < 2.4
    above = np.where(on_tree, random.uniform(0.5, 3.5, len(xy)), random.normal(0, 0.03, len(xy)))
    # False matches triangulate far under the ground.
    above[::200] = -3
    ground = measure_ground(np.column_stack([xy, true_height(xy) + above]), range_m=14)
    probes = random.uniform(3, 27, (100, 2))
    assert np.abs(ground.height(probes) - true_height(probes)).max() < 0.15


def test_a_few_points_give_no_ground():
    assert measure_ground(np.zeros((5, 3)), range_m=14) is None
    assert measure_ground(np.empty((0, 3)), range_m=14) is None
