"""Allowing for missed fruit, by how often the views that could show a colour found it."""

import numpy as np
import pytest

from ripemap_atlas.alignment.landmarks import no_landmarks
from ripemap_atlas.counting.miss_rates import weigh_landmarks


def landmarks(ripeness, found, views=8, tracked=True):
    own = no_landmarks(len(found))
    own["track"], own["offset"], own["above_m"] = 0 if tracked else -1, 10, 2
    own["ripeness"], own["found"], own["views"], own["is_first"] = ripeness, found, views, True
    return own


@pytest.mark.parametrize(("easy", "hard"), [(0.9, 0.3), (0.3, 0.9)])
def test_the_colour_that_fewer_views_find_weighs_more_whichever_it_is(easy, hard):
    often, seldom = landmarks(easy, [5, 6, 7, 8] * 100), landmarks(hard, [1, 2, 4, 6, 7] * 40)
    weigh_landmarks([often, seldom])
    assert often["weight"] == pytest.approx(1, abs=0.1)
    assert seldom["weight"] == pytest.approx(2, abs=0.4)


def test_a_lone_detection_counts_less_the_more_views_missed_it():
    singles = landmarks(0.9, [1, 1, 1], views=[1, 3, 12], tracked=False)
    weigh_landmarks([singles])
    assert singles["weight"][0] == 1 > singles["weight"][1] > 0.2 > singles["weight"][2] > 0


def test_fallen_fruit_does_not_sway_the_hanging():
    alone, beside, fallen = (landmarks(0.9, found) for found in ([7] * 50, [7] * 50, [1] * 500))
    fallen["above_m"] = 0.05
    weigh_landmarks([alone])
    weigh_landmarks([beside, fallen])
    assert np.array_equal(alone["weight"], beside["weight"])
