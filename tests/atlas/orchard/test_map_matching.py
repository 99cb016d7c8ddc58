"""Matching a point to its tree, or in doubt to its row or its block."""

import numpy as np
import pytest

from ripemap_atlas.orchard.map_matching import match_points
from tests.support.orchards import grid_orchard

ORCHARD = grid_orchard(rows=4, trees=30)


def named(offset, sigma_m):
    point = ORCHARD.xy[[45]] + offset
    return [column[0] for column in match_points(ORCHARD, point, sigma_m).named(ORCHARD).values()]


@pytest.mark.parametrize(
    ("offset", "sigma_m", "wanted"),
    [
        ((0.1, 0.1), 0.15, ["2-16", "2", "A"]),
        ((0.1, 0.1), 1.0, [None, "2", "A"]),
        ((0.1, 0.1), 5.0, [None, None, "A"]),
        ((500, 0), 0.15, [None, None, None]),
        ((np.nan, np.nan), 0.15, [None, None, None]),
    ],
)
def test_doubt_falls_back_to_the_row_then_the_block(offset, sigma_m, wanted):
    assert named(offset, sigma_m)[:3] == wanted


def test_halfway_between_two_trees_is_in_doubt():
    assert named((0, 0.5), 0.15)[3] == pytest.approx(0.5, abs=0.3)


def test_no_points():
    assert match_points(ORCHARD, np.empty((0, 2)), 1).named(ORCHARD)["tree_id"] == []
