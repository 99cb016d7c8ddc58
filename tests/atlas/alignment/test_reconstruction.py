"""Reconstructing cameras, ground and fruit from the projections of known points."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ripemap_atlas.alignment.flight import FlightAligner, FlownPhoto
from ripemap_atlas.alignment.fruit_rays import Detections
from ripemap_atlas.counting.fruit_matching import is_fallen
from ripemap_atlas.geometry.camera import camera_of
from tests.support.orchards import FRAME, RTK, posed_tags

HANGING, FALLEN = 500, 60


def align_row(
    seed, launch_m=0.0, slope=0.0, k1=0.0, stops=range(0, 16, 2), shuffled=False, features_above_m=0
):
    """Align photos of a row that runs north. Gives each photo's result, and the fruit it found.

    The tags' heights count from `launch_m`, and leave out the lens's `k1`. A photo finds 70% of the
    fruit in its frame. With `shuffled`, each photo shows fruit of its own.
    """
    random = np.random.default_rng(seed)

    def strewn(count, half_width, low, high):
        points = random.uniform((-half_width, 0, low), (half_width, 14, high), (count, 3))
        return points + slope * points[:, 1:2] * (0, 0, 1)

    features = np.concatenate(
        [
            strewn(900, 5, features_above_m, features_above_m),
            strewn(600, 0.5, features_above_m + 0.5, 3),
        ]
    )
    fruit = np.concatenate([strewn(HANGING, 0.5, 0.6, 3), strewn(FALLEN, 1, 0.03, 0.04)])
    ripeness = random.uniform(0, 1, len(fruit))
    photos, true_cameras, found = [], [], []
    for n, north in enumerate(stops):
        aim = {"yaw": 90, "pitch": -45, "time": f"2026-09-14T10:00:{n:02}", **RTK}
        level = 10 + slope * north
        true = camera_of(posed_tags(-9, north, height_m=level, **aim), FRAME)
        true = replace(true, lens=true.lens.model_copy(update={"distortion": [k1, 0, 0, 0, 0]}))
        if shuffled:
            fruit = strewn(len(fruit), 0.5, 0.6, 3)
        own = np.flatnonzero(true.shows(fruit) & (random.random(len(fruit)) < 0.7))
        pixels = true.project(fruit[own]) + random.normal(0, 1, (len(own), 2))
        radii = 1.12 * 3000 * 0.035 / ((fruit[own] - true.position) @ true.rotation[:, 2])
        rows = np.column_stack([pixels, radii, np.full(len(own), 0.8), ripeness[own]])
        tags = posed_tags(-9, north, height_m=level - launch_m, **aim)
        photos.append(
            FlownPhoto(str(n), tags, camera_of(tags, FRAME), Detections(rows, len(own)), 70)
        )
        true_cameras.append(true)
        found.append(own)

    ties = {}
    for (a, first), (b, second) in combinations(enumerate(true_cameras), 2):
        shared = features[first.shows(features) & second.shows(features)]
        ties[a, b] = np.hstack([first.project(shared), second.project(shared)])
    return FlightAligner(photos, lambda pairs: map(ties.get, pairs), None).align(), found


def counted(aligned):
    """Give the landmarks of tracks, each once."""
    landmarks = np.concatenate([each.landmarks for each in aligned])
    return landmarks[landmarks["is_first"] & (landmarks["track"] >= 0)]


@settings(max_examples=8)
@given(st.integers(0, 99), st.floats(-8, 14), st.floats(-0.2, 0.2), st.floats(-0.1, 0.05))
def test_each_fruit_is_mapped_once_whatever_the_launch_slope_and_lens(seed, launch_m, slope, k1):
    aligned, found = align_row(seed, launch_m, slope, k1)
    seen_twice = np.bincount(np.concatenate(found), minlength=HANGING + FALLEN) > 1
    landmarks = counted(aligned)
    assert len(landmarks) == pytest.approx(seen_twice.sum(), rel=0.04)
    assert is_fallen(landmarks).sum() == pytest.approx(seen_twice[HANGING:].sum(), abs=5)
    assert np.median(landmarks["diameter_mm"]) == pytest.approx(70, abs=2)
    measured = aligned[4].correction.measured
    assert (measured.height_m, measured.canopy_m) == pytest.approx((10, 3), abs=0.3)
    assert measured.slope == pytest.approx((0, slope), abs=0.02)
    assert measured.doubt is None


def test_a_hovering_drone_finds_no_fruit_twice():
    aligned, _ = align_row(1, stops=np.repeat(range(0, 16, 2), 2))
    assert sum(each.correction.measured.is_distinct for each in aligned) == 8
    assert len(counted(aligned)) == pytest.approx(len(counted(align_row(1)[0])), rel=0.05)


def test_fruit_in_more_photos_than_a_track_can_reach_is_mapped_once():
    aligned, _ = align_row(1, stops=np.arange(0, 14, 0.3))
    assert len(counted(aligned)) == pytest.approx(HANGING + FALLEN, rel=0.02)


def test_a_closed_canopy_is_not_taken_for_the_ground():
    aligned, _ = align_row(1, features_above_m=1.8)
    assert not is_fallen(np.concatenate([each.landmarks for each in aligned])).any()
    assert {each.correction.measured for each in aligned} == {None}


def test_fruit_that_does_not_line_up_is_in_doubt():
    aligned, _ = align_row(2, shuffled=True)
    assert {each.correction.measured.doubt for each in aligned} == {"untracked"}
