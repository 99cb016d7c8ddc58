"""Aligning the photos of one flight with each other."""

import numpy as np

from ripemap_atlas.alignment.flight import FlightAligner, FlownPhoto
from ripemap_atlas.geometry.camera import camera_of
from tests.support.alignment_scores import NO_FRUIT, held_out_gaps_m
from tests.support.orchards import FRAME, grid_orchard, posed_tags


def test_no_overlap_or_texture_does_no_harm():
    tags = [posed_tags(0, 5 * n) for n in range(4)]
    photos = [FlownPhoto("", each, camera_of(each, FRAME), NO_FRUIT, None) for each in tags]
    aligned = FlightAligner(
        photos, lambda pairs: [np.empty((0, 4))] * len(pairs), grid_orchard(3, 30)
    ).align()
    assert {(each.correction.moved(), each.correction.sigma_m) for each in aligned} == {
        ((0, 0), 2.5)
    }


def test_brighton_beach_has_six_photos_turned_half_round(data):
    turned, before, after, miss = held_out_gaps_m(data / "flights/brighton_beach")
    assert turned == [f"DJI_00{n}.JPG" for n in range(24, 30)]
    assert miss < 0.05 < after < 0.4 < 10 < before
