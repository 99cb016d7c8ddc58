"""What the detector's tensors mean, for training and for inference alike."""

import cv2
import numpy as np
from numpy.typing import NDArray

CELL_PX = 4
COARSEST_STRIDE_PX = 16
PIXEL_SCALE = 1 / 64
MID_GREY = 0x80
UNIT_RADIUS_PX = 10.0


def encode_pixels(pixels: NDArray[np.uint8]) -> NDArray[np.int8]:
    """(..., H, W, 3) RGB to centred pairs (..., H, W / 2, 6); one step is `PIXEL_SCALE`."""
    return (pixels ^ MID_GREY).view(np.int8).reshape(*pixels.shape[:-2], -1, 6)


def encode_padded(pixels: NDArray[np.uint8], pairs: NDArray[np.int8]) -> None:
    """As `encode_pixels`, but straight into a larger tensor, whose margin is left grey."""
    height, width = pixels.shape[:2]
    rows = pairs.view(np.uint8).reshape(len(pairs), -1)
    np.bitwise_xor(pixels.reshape(height, -1), MID_GREY, out=rows[:height, : 3 * width])
    rows[height:] = rows[:, 3 * width :] = 0


def encode_fruit(fruit: NDArray[np.float32], side_px: int) -> NDArray[np.float32]:
    """Rows of (x, y, radius) in pixels to a square grid of (heat, dx, dy, log radius)."""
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
    """Rows and columns of the local maxima that score at least `threshold`."""
    strong = logits >= np.log(threshold / (1 - threshold))
    peaks = strong & (logits >= cv2.dilate(logits, np.ones((3, 3), np.uint8)))
    return np.divmod(np.flatnonzero(peaks), logits.shape[1])


def decode_fruit(
    rows: NDArray[np.intp],
    columns: NDArray[np.intp],
    logits: NDArray[np.float32],
    shapes: NDArray[np.float32],
) -> NDArray[np.float64]:
    """The outputs at some cells to rows of (x, y, radius, score)."""
    return np.column_stack(
        [
            (columns + 0.5) * CELL_PX + shapes[:, 0] * UNIT_RADIUS_PX,
            (rows + 0.5) * CELL_PX + shapes[:, 1] * UNIT_RADIUS_PX,
            np.exp(shapes[:, 2]) * UNIT_RADIUS_PX,
            1 / (1 + np.exp(-logits)),
        ]
    )
