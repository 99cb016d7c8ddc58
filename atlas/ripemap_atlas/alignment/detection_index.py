"""Index one photo's detections by place, so that many points can be looked up at once."""

import cv2
import numpy as np

from ripemap_atlas.geometry.arrays import Floats, Indices

# A detection is found from up to this many cells away.
REACH_CELLS = 3
MOST_CELLS_ACROSS = 1500

_STEPS = np.indices((2 * REACH_CELLS + 1,) * 2).reshape(2, -1).T - REACH_CELLS
_DISTANCES = np.hypot(*_STEPS.T)
# The furthest cells are painted first, so that the nearest detection ends on top.
_DISC = _STEPS[np.argsort(-_DISTANCES, kind="stable")][(_DISTANCES > REACH_CELLS + 0.2).sum() :]


class DetectionIndex:
    """A raster that holds, for each cell of the image plane, the nearest detection within reach.

    `plane` is (N, 2) undistorted places at depth 1, and `numbers` are what to give for them.
    `density` is then the detections for each unit of area, in three by three blocks around each.
    """

    def __init__(self, plane: Floats, numbers: Indices, cell: float, block: float) -> None:
        lowest, highest = plane.min(axis=0, initial=0), plane.max(axis=0, initial=0)
        self._cell = cell = max(cell, float((highest - lowest).max()) / MOST_CELLS_ACROSS)
        self._corner = (lowest - (REACH_CELLS + 1.5) * cell).astype(np.float32)
        self._width, self._height = ((highest - self._corner) / cell + REACH_CELLS + 3).astype(int)
        columns, rows = ((plane - self._corner) / cell).astype(np.intp).T
        self._raster = np.full(self._width * self._height, -1, np.int32)
        painted = (_DISC @ (1, self._width))[:, None] + (rows * self._width + columns)
        self._raster[painted.ravel()] = np.tile(numbers, len(_DISC))

        block = max(block, cell)
        blocks = tuple(((plane - lowest) / block).astype(np.intp).T)
        counts = np.zeros(((highest - lowest) / block).astype(np.intp) + 1)
        np.add.at(counts, blocks, 1)
        self.density = cv2.blur(counts, (3, 3))[blocks] / block**2

    def nearest(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Give the number of the detection nearest to each place; -1 if none is within reach."""
        # The raster's border is empty, so places beyond it find nothing.
        columns = np.clip((x - self._corner[0]) / self._cell, 0, self._width - 1).astype(np.intp)
        rows = np.clip((y - self._corner[1]) / self._cell, 0, self._height - 1).astype(np.intp)
        return self._raster[rows * self._width + columns]
