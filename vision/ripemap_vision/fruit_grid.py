"""Encode the detector's input and targets, and decode its output, for training and inference.

As in CenterNet, the output is a grid of cells. Each has a heat, which peaks at a fruit's centre,
and that fruit's offset (dx, dy) and log radius.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

# The side of one cell of the output grid.
CELL_PX = 4
# The sides of the input must be multiples of the network's coarsest stride.
COARSEST_STRIDE_PX = 16
# One step of the int8 input is worth this much to the float network.
PIXEL_SCALE = 1 / 64
MID_GREY = 0x80
# Offsets and radii are given in this unit.
UNIT_RADIUS_PX = 10.0


def encode_pixels(pixels: NDArray[np.uint8]) -> NDArray[np.int8]:
    """Convert RGB (..., H, W, 3) to the network's int8 input (..., H, W / 2, 6).

    Values are centred on mid grey, and each two neighbouring pixels share six channels.
    """
    return (pixels ^ MID_GREY).view(np.int8).reshape(*pixels.shape[:-2], -1, 6)


def encode_padded(pixels: NDArray[np.uint8], pairs: NDArray[np.int8]) -> None:
    """Encode as `encode_pixels` does, but into the larger tensor `pairs`, padded with grey."""
    height, width = pixels.shape[:2]
    rows = pairs.view(np.uint8).reshape(len(pairs), -1)
    np.bitwise_xor(pixels.reshape(height, -1), MID_GREY, out=rows[:height, : 3 * width])
    rows[height:] = rows[:, 3 * width :] = 0


def encode_fruit(fruit: NDArray[np.float32], side_px: int) -> NDArray[np.float32]:
    """Make the training target for a square crop, from its fruit's (x, y, radius) in pixels.

    It is a grid of (heat, dx, dy, log radius), with a Gaussian of heat around each fruit.
    """
    cells = side_px // CELL_PX
    grid = np.zeros((cells, cells, 4), np.float32)
    if not len(fruit):
        return grid
    centres = (np.arange(cells, dtype=np.float32) + 0.5) * CELL_PX
    dx = fruit[:, 0, None] - centres
    dy = fruit[:, 1, None] - centres
    spread = 2 * np.maximum(0.33 * fruit[:, 2, None], 0.6 * CELL_PX) ** 2
    heat = np.exp(-(dy**2) / spread)[:, :, None] * np.exp(-(dx**2) / spread)[:, None, :]
    inside = ((fruit[:, :2] >= 0) & (fruit[:, :2] < side_px)).all(axis=1)
    heat[inside] /= heat[inside].max(axis=(1, 2), keepdims=True)
    owner = heat.argmax(axis=0)
    rows, columns = np.indices(owner.shape)
    grid[..., 0] = heat.max(axis=0)
    grid[..., 1] = dx[owner, columns] / UNIT_RADIUS_PX
    grid[..., 2] = dy[owner, rows] / UNIT_RADIUS_PX
    grid[..., 3] = np.log(fruit[owner, 2] / UNIT_RADIUS_PX)
    return grid


def find_peaks(logits: NDArray[np.float32], threshold: float) -> tuple[NDArray[np.intp], ...]:
    """Give the rows and columns of the heat map's local maxima that score `threshold` or more."""
    strong = logits >= np.log(threshold / (1 - threshold))
    peaks = strong & (logits >= cv2.dilate(logits, np.ones((3, 3), np.uint8)))
    return np.divmod(np.flatnonzero(peaks), logits.shape[1])


def decode_fruit(
    rows: NDArray[np.intp],
    columns: NDArray[np.intp],
    logits: NDArray[np.float32],
    shapes: NDArray[np.float32],
) -> NDArray[np.float64]:
    """Convert the outputs at some cells to rows of (x, y, radius, score), in pixels."""
    return np.column_stack(
        [
            (columns + 0.5) * CELL_PX + shapes[:, 0] * UNIT_RADIUS_PX,
            (rows + 0.5) * CELL_PX + shapes[:, 1] * UNIT_RADIUS_PX,
            np.exp(shapes[:, 2]) * UNIT_RADIUS_PX,
            1 / (1 + np.exp(-logits)),
        ]
    )
