"""Blurred, dark and bright photos are told from good ones."""

import cv2
import pytest

from ripemap_simulator.flight_path import true_cameras
from ripemap_simulator.render import Scene
from ripemap_simulator.scenario import Scenario
from ripemap_vision.decoding import DecodedImage
from ripemap_vision.quality import flaw_of


@pytest.mark.parametrize(
    ("spoil", "flaw"),
    [
        (lambda pixels: pixels, None),
        (lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 6), "blurred"),
        (lambda pixels: pixels // 8, "too dark"),
        (lambda pixels: cv2.multiply(pixels, (9, 9, 9)), "too bright"),
    ],
)
def test_spoilt_photos_are_noticed(spoil, flaw):
    scenario = Scenario(rows=2, trees_per_row=8, width_px=2000, height_m=6)
    pixels, _ = Scene(scenario).photograph(true_cameras(scenario)[1])
    assert flaw_of(DecodedImage.of_pixels(spoil(pixels)), 20) == flaw
