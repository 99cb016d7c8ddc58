"""Find the ORB features of a photo, which the atlas matches between photos as tie points."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ripemap_schemas.examined import FEATURE_LAYOUT
from ripemap_vision.decoding import DecodedImage

# This width and this number of features are judgements, which trade ties against time and space.
WORKING_WIDTH_PX = 1000
FEATURES = 1400
# Half of ORB's usual patch: in a canopy, a wider one spans depths that shift between photos.
PATCH_PX = 15
# Features are spread over a grid with this many cells a side.
GRID = 8
# A corner's strength is summed over a square this wide.
BLOCK_PX = 5


def feature_scale(picture: DecodedImage) -> float:
    """Give the scale at which features are found.

    It is the power of a half that comes closest to the working width, as halving is nearly free.
    """
    return 0.5 ** max(0, round(np.log2(max(picture.width, picture.height) / WORKING_WIDTH_PX)))


def find_features(picture: DecodedImage) -> bytes:
    """Find Shi-Tomasi corners and give their ORB descriptors, packed as `FEATURE_LAYOUT`.

    They are spread over the picture, so that plain ground gets its share. Positions are in the
    original's pixels, and are refined to a fraction of a pixel.
    """
    grey = cv2.cvtColor(picture.scaled(feature_scale(picture)), cv2.COLOR_RGB2GRAY)
    corners = cv2.goodFeaturesToTrack(grey, 4 * FEATURES, 0.002, 7, blockSize=BLOCK_PX)
    if corners is None:
        return b""
    corners = corners[:, 0]
    # They come strongest first; take each cell's best before any cell's second best.
    cell = (corners * GRID // grey.shape[::-1]).astype(int) @ (1, GRID)
    order = np.argsort(cell, kind="stable")
    rank = np.arange(len(cell)) - np.searchsorted(cell[order], cell[order])
    corners = corners[order[np.argsort(rank, kind="stable")]][: int(1.2 * FEATURES)]
    angles = _orientations(grey, corners)
    points = [
        cv2.KeyPoint(x, y, PATCH_PX, angle)
        for (x, y), angle in zip(corners.tolist(), angles.tolist(), strict=True)
    ]
    points, descriptors = cv2.ORB_create(
        nlevels=1, edgeThreshold=PATCH_PX, patchSize=PATCH_PX
    ).compute(grey, points)
    features = np.zeros(len(points), FEATURE_LAYOUT)
    if len(points):
        features["xy"] = (_refine(grey, cv2.KeyPoint_convert(points)) + 0.5) * (
            picture.width / grey.shape[1],
            picture.height / grey.shape[0],
        )
        features["descriptor"] = descriptors
    return features[:FEATURES].tobytes()


def _refine(grey: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Move each corner to the peak of parabolas through its strength and that of its neighbours.

    The corners must be clear of the picture's edge, as those that ORB keeps are.
    """
    # Sobel's filter and the neighbours each take a pixel beyond the block.
    reach = BLOCK_PX // 2 + 2
    side = 2 * reach + 1
    left, top = (corners.round().astype(int) - reach).T
    patches = sliding_window_view(grey, (side, side))[top, left]
    strength = cv2.cornerMinEigenVal(np.hstack(patches), BLOCK_PX).reshape(side, -1, side)
    near = slice(reach - 1, reach + 2)
    before, peak, after = np.stack([strength[reach, :, near].T, strength[near, :, reach]], axis=2)
    shift = (after - before) / (2 * np.maximum(2 * peak - before - after, 1e-12))
    return np.asarray(corners + np.clip(shift, -0.5, 0.5))


def _orientations(grey: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Give the direction of the brightness gradient at each corner, in degrees.

    Descriptors are turned to it, so that they match between photos of different headings.
    """
    smooth = cv2.GaussianBlur(cv2.pyrDown(grey).astype(np.float32), (0, 0), 3.0)
    x, y = ((corners + 0.5) / 2 - 0.25).astype(np.float32).T[:, None]
    slopes = (
        cv2.remap(cv2.Sobel(smooth, -1, *axis), x, y, cv2.INTER_LINEAR)[0]
        for axis in ((0, 1), (1, 0))
    )
    return np.degrees(np.arctan2(*slopes)) % 360
