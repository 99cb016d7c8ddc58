"""Look for fruit at one scale, at a small part of the cost of searching the picture at it.

Small patches are cut around the spots that are most likely to be fruit, and the detector runs on
those alone. Fruit of any colour is redder or yellower than leaves, so the spots are those that
stand out most in red less green.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from ripemap_vision.decoding import DecodedImage, Pixels, resize
from ripemap_vision.detector import Detector, Fruit
from ripemap_vision.features import feature_scale

PATCHES, PATCH_PX = 16, 48
MOST_SPOTS = 6 * PATCHES
# A spot stands out by more than this, in halves of the difference of two levels of 0 to 255.
LEAST_CONTRAST = 2
# Spots are found on the level of the pyramid that is about this many times smaller than a patch.
SPOT_REDUCTION = 6
Places = NDArray[np.float64]
"""Rows of (x, y) in the original's pixels."""


def probe(
    detector: Detector, picture: DecodedImage, scale: float, hints: Places
) -> Iterator[Fruit]:
    """Give the peaks in one batch of patches after another, the likeliest spots first.

    Peaks are rows of (x, y, radius, score) in the original's pixels. Up to half of the first batch
    lies at the first of the `hints`.
    """
    # Decoding at half size costs no more than at a quarter, but a full decode does.
    finest = picture.decode(max(0.5, feature_scale(picture))).shape[1] / picture.width
    source = picture.at_least(*picture.size_at(min(scale, finest)))
    per_original = source.shape[1] / picture.width
    side = round(PATCH_PX / scale * per_original)
    if not 0 < 2 * side <= min(source.shape[:2]):
        return
    spots = np.vstack([hints[: PATCHES // 2], _red_spots(picture, scale)]) * per_original
    spots = np.delete(spots, cKDTree(spots).query_pairs(side / 2, output_type="ndarray")[:, 1], 0)
    corners = np.clip(spots - side / 2, 0, np.subtract(source.shape[1::-1], side)).astype(int)
    for start in range(0, len(corners), PATCHES):
        peaks = _peaks_in_patches(detector, source, corners[start : start + PATCHES], side)
        yield peaks / (per_original, per_original, per_original, 1)


def _peaks_in_patches(
    detector: Detector, source: Pixels, corners: NDArray[np.intp], side: int
) -> Fruit:
    """Give the best peak near the middle of each square patch, in the pixels of `source`."""
    peaks = detector.peaks_in(_column_of_patches(source, corners, side))
    peaks = peaks[np.argsort(-peaks[:, 3], kind="stable")]
    patch, peaks[:, 1] = np.divmod(peaks[:, 1], PATCH_PX)
    # A fruit that a patch's edge cuts would be measured wrongly.
    central = (np.abs(peaks[:, :2] - PATCH_PX / 2) < PATCH_PX / 4).all(axis=1)
    kept = central & (patch < len(corners))
    patch, best = np.unique(patch[kept].astype(int), return_index=True)
    peaks = peaks[kept][best]
    peaks[:, :3] *= side / PATCH_PX
    peaks[:, :2] += corners[patch]
    return peaks


def _column_of_patches(source: Pixels, corners: NDArray[np.intp], side: int) -> Pixels:
    """Stack square patches in a column, always of one shape so that a runner keeps its kernels."""
    column = np.zeros((PATCHES, PATCH_PX, PATCH_PX, 3), np.uint8)
    for patch, (left, top) in zip(column, corners, strict=False):
        patch[:] = resize(source[top : top + side, left : left + side], PATCH_PX, PATCH_PX)
    return column.reshape(-1, PATCH_PX, 3)


def _red_spots(picture: DecodedImage, scale: float) -> Places:
    """Give the places that are reddest beside their surroundings, the reddest first."""
    level = 2.0 ** round(np.log2(scale / SPOT_REDUCTION))
    red, green, _ = cv2.split(picture.scaled(level))
    redness = cv2.addWeighted(red, 0.5, green, -0.5, 128)
    contrast = cv2.subtract(cv2.blur(redness, (3, 3)), cv2.blur(redness, (9, 9)))
    is_peak = contrast >= cv2.dilate(contrast, np.ones((9, 9), np.uint8))
    peaks = np.flatnonzero(is_peak & (contrast > LEAST_CONTRAST))
    best = peaks[np.argsort(~contrast.ravel()[peaks], kind="stable")[:MOST_SPOTS]]
    return (np.column_stack(np.divmod(best, contrast.shape[1])[::-1]) + 0.5) / level
