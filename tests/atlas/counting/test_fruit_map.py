"""Counting each of a tree's fruit once, when several groups of photos mapped it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ripemap_atlas.counting.fruit_map import fruit_of_tree
from ripemap_atlas.counting.sightings import FRUIT_RECORD, Sighting

SEEDS, SHIFTS = st.integers(0, 99), st.floats(-0.3, 0.3)


def crop(seed, count=120):
    random = np.random.default_rng(seed)
    fruit = np.ones(count, FRUIT_RECORD)
    fruit["place"] = random.uniform((-0.6, -0.5, 0.6), (0.6, 0.5, 3), (count, 3))
    fruit["ripeness"], fruit["is_fallen"] = random.uniform(0, 1, count), False
    return fruit


def moved(fruit, east, north):
    fruit = fruit.copy()
    fruit["place"] += (east, north, 0)
    return fruit


def total(*sightings):
    return fruit_of_tree(sightings)["weight"].sum(dtype=float)


@given(SEEDS, SHIFTS, SHIFTS)
def test_fruit_that_both_sides_saw_counts_once(seed, east, north):
    fruit = crop(seed)
    sides = (
        Sighting(1, 0.7, fruit=fruit[:80]),
        Sighting(3, -0.7, fruit=moved(fruit[40:], east, north)),
    )
    assert total(*sides) == pytest.approx(120, abs=4)


@given(SEEDS, SHIFTS, st.floats(1, 2))
def test_the_same_photos_again_add_nothing(seed, north, weight):
    fruit = crop(seed)
    fruit["weight"], fruit["is_tracked"][:20] = weight, False
    once = Sighting(1, 0.7, fruit=fruit)
    assert total(once, Sighting(3, 0.7, fruit=moved(fruit, 0, north))) == total(once)


def test_maps_of_one_side_that_do_not_match_are_not_added():
    assert total(Sighting(1, 0.7, fruit=crop(1, 90)), Sighting(3, 0.7, fruit=crop(2, 60))) == 90


def test_a_neighbours_fruit_is_not_counted():
    fruit = crop(1)
    fruit["own"][:50] = 0
    assert total(Sighting(1, 0.7, fruit=fruit)) == 70


def test_a_sighting_is_read_as_it_was_packed():
    read = Sighting.unpack(Sighting(2**32 - 1, 0.5, -0.25, False, True, crop(1)).pack())
    assert read[:-1] == (2**32 - 1, 0.5, -0.25, False, True)
    assert (read.fruit == crop(1)).all()
