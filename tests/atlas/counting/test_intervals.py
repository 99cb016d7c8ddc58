"""The intervals of a tree's count and ripe share."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ripemap_atlas.counting.intervals import of_landmarks
from ripemap_atlas.counting.sightings import FRUIT_RECORD

FRUIT = st.tuples(st.floats(0.05, 2.6), st.floats(0.01, 1), st.floats(0, 1), st.booleans())


def records(rows):
    fruit = np.zeros(len(rows), FRUIT_RECORD)
    for n, name in enumerate(("weight", "own", "ripe", "is_tracked")):
        fruit[name] = [row[n] for row in rows]
    return fruit


def spread(estimate):
    return (estimate.high - estimate.low) / estimate.value


@given(st.lists(FRUIT, max_size=40), st.floats(0.4, 1))
def test_an_interval_holds_its_figure_and_is_possible(rows, coverage):
    count, share = of_landmarks(records(rows), coverage)
    assert 0 <= count.low <= count.value < count.high
    assert (share is None) == (not rows)
    assert share is None or 0 <= share.low <= share.value <= share.high <= 1


def test_what_is_inferred_or_unseen_widens_the_interval():
    seen = of_landmarks(records([(1, 1, 1, True)] * 100), 1)[0]
    missed = of_landmarks(records([(2, 1, 1, True)] * 50), 1)[0]
    half_in_view = of_landmarks(records([(1, 1, 1, True)] * 50), 0.4)[0]
    assert seen.value == missed.value == half_in_view.value == 100
    assert 2 * spread(seen) < min(spread(missed), spread(half_in_view))
