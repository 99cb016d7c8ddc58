"""The places of the features from which tie points are made."""

import cv2
import numpy as np
import pytest
from scipy.spatial import cKDTree

from ripemap_schemas.examined import FEATURE_LAYOUT
from ripemap_vision.decoding import DecodedImage
from ripemap_vision.features import find_features


def places_in(pixels):
    return np.frombuffer(find_features(DecodedImage.of_pixels(pixels)), FEATURE_LAYOUT)["xy"]


@pytest.mark.parametrize("shift", [(2, 1), (1, 2)])
def test_features_follow_a_shift_of_less_than_a_working_pixel(shift):
    coarse = np.random.default_rng(0).integers(0, 256, (80, 400, 3), np.uint8)
    # Features are found at a quarter of this size.
    pixels = cv2.resize(coarse, (4000, 800), interpolation=cv2.INTER_CUBIC)
    moved = np.roll(pixels, shift, axis=(1, 0))
    gaps, _ = cKDTree(places_in(moved)).query(places_in(pixels) + shift)
    same = gaps[gaps < 6]
    assert len(same) > 500
    # Whole pixels would leave a gap of 2.2 or more.
    assert np.median(same) < 1.2
