"""Telling a flight's take-offs apart, and putting their heights on one datum."""

import numpy as np
import pytest

from ripemap_atlas.alignment.take_offs import levels_on_one_datum, take_offs
from tests.support.orchards import posed_tags


def flown(launches_m, pause_at=None, noise_m=0.0):
    """Make the tags of photos 10 m above each launch altitude, three seconds apart."""
    noise = np.random.default_rng(0).normal(0, noise_m, len(launches_m))
    return [
        posed_tags(
            time=f"2026-09-14T10:{5 * (pause_at is not None and n >= pause_at):02}:{3 * n:02}",
            height_m=10,
            altitude_m=launch + 10 + noise[n],
        )
        for n, launch in enumerate(launches_m)
    ]


@pytest.mark.parametrize("pause_at", [None, 12])
def test_a_launch_further_uphill_is_a_new_take_off_with_its_own_datum(pause_at):
    tags = flown([200] * 12 + [204] * 8, pause_at, noise_m=0.1)
    found = take_offs(tags)
    assert found.tolist() == [0] * 12 + [1] * 8
    levels = levels_on_one_datum(tags, found, np.full(20, 10.0))
    assert levels == pytest.approx([10] * 12 + [14] * 8, abs=0.2)


def test_a_pause_alone_is_a_new_take_off():
    assert take_offs(flown([200] * 20, pause_at=5)).tolist() == [0] * 5 + [1] * 15


def test_noisy_altitudes_neither_split_a_take_off_nor_move_its_heights():
    tags = flown([200] * 20, noise_m=1.5)
    found = take_offs(tags)
    assert not found.any()
    assert levels_on_one_datum(tags, found, np.full(20, 10.0)) == pytest.approx(10)
