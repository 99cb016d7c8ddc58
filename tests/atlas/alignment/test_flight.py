"""Aligning the photos of one flight with each other."""

import numpy as np

from ripemap_atlas.alignment.flight import FlightAligner
from ripemap_atlas.geometry.camera import camera_of
from tests.support.alignment_scores import held_out_gaps_m
from tests.support.orchards import FRAME, grid_orchard, posed_tags


def test_no_overlap_or_texture_does_no_harm():
    cameras = [camera_of(posed_tags(0, 5 * n), FRAME) for n in range(4)]
    aligned = FlightAligner(
        cameras,
        lambda pairs: [np.empty((0, 4))] * len(pairs),
        lambda _: np.empty((0, 5)),
        grid_orchard(3, 30),
    ).align()
    assert {(each.correction.moved(), each.correction.sigma_m) for each in aligned} == {
        ((0, 0), 2.5)
    }


def test_brighton_beach_has_six_photos_turned_half_round(data):
    turned, before, after = held_out_gaps_m(data / "flights/brighton_beach")
    assert turned == [f"DJI_00{n}.JPG" for n in range(24, 30)]
    assert after < 0.4 < 10 < before
