"""Crop away the bands of a picture that are too plain to hold a canopy, to save detector time.

Leaves and fruit make light and shade at the scale of a fruit. Sky, mown alleys and headlands do
not. A "line" here is a whole row or column of pixels, and it is "busy" if it has such contrast
anywhere.
"""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ripemap_vision.decoding import DecodedImage, Pixels
from ripemap_vision.fruit_grid import COARSEST_STRIDE_PX

# Contrast is measured on a copy that is this many times smaller.
SAMPLE_PX = 8
# Contrast is the mean of |log(a sample / those around it)|. The limit was set on real orchard
# tiles, where it is seldom under 0.13 near fruit.
LEAST_CONTRAST = 0.11
# Haze and blur lower all of a picture's contrast, so the limit follows its busiest parts down.
BUSY_QUANTILE, SHARE_OF_BUSY = 0.95, 0.45
# A smaller picture is searched whole.
LEAST_SIDE_PX = 512
LEVELS_PER_LOG = 64

_LOG = np.round(LEVELS_PER_LOG * np.log(np.arange(256) / 8 + 1)).astype(np.uint8)
Lines = NDArray[np.intp]
"""The indices of some rows, or some columns, of pixels, in rising order."""


def busy_lines(picture: DecodedImage, width: int, height: int) -> tuple[Lines, Lines]:
    """Give the rows and the columns of pixels worth searching, in the picture at this size."""
    if min(width, height) < LEAST_SIDE_PX:
        return np.arange(height), np.arange(width)
    busy = _is_busy(picture.resized(width // SAMPLE_PX, height // SAMPLE_PX))
    return _lines(busy.any(axis=1), height), _lines(busy.any(axis=0), width)


def crop_to_lines(pixels: Pixels, rows: Lines, columns: Lines) -> Pixels:
    """Keep only these rows and columns of pixels, joined into one smaller picture."""
    if pixels.shape[:2] == (len(rows), len(columns)):
        return pixels
    runs = np.split(columns, np.flatnonzero(np.diff(columns) > 1) + 1)
    parts = [pixels[rows, run[0] : run[-1] + 1] for run in runs]
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def uncropped_positions(positions: NDArray[np.float64], lines: Lines) -> NDArray[np.float64]:
    """Convert positions along one axis of the cropped picture back to the whole picture's."""
    line = np.clip(positions.astype(np.intp), 0, len(lines) - 1)
    return positions + (lines[line] - line)


def _is_busy(samples: Pixels) -> NDArray[np.uint8]:
    """Mark the samples that have enough local contrast to be canopy."""
    logs = cv2.LUT(samples, _LOG)
    red, green, blue = cv2.split(cv2.absdiff(logs, cv2.blur(logs, (5, 5))))
    contrast = cv2.boxFilter(cv2.max(cv2.max(red, green), blue), cv2.CV_32F, (7, 7))
    busiest = np.quantile(contrast[::4, ::4], BUSY_QUANTILE)
    busy = contrast >= min(LEAST_CONTRAST * LEVELS_PER_LOG, SHARE_OF_BUSY * busiest)
    # A speck narrower than two fruit is no canopy.
    return cv2.morphologyEx(busy.view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))


def _lines(busy: ArrayLike, count: int) -> Lines:
    """Turn a mask of busy samples along one axis into lines of pixels, or all if none is busy.

    Lines are kept in whole cells of the network's grid, with a cell to spare, so that a fruit looks
    the same to it as in the whole picture.
    """
    steps = np.zeros(-(-count // COARSEST_STRIDE_PX), np.uint8)
    steps[np.flatnonzero(busy) * SAMPLE_PX // COARSEST_STRIDE_PX] = 1
    widened = cv2.dilate(steps[None], np.ones((1, 3), np.uint8))[0]
    return np.flatnonzero(widened.repeat(COARSEST_STRIDE_PX)[:count] | (not steps.any()))
