"""The height of the ground."""

import numpy as np
from scipy.spatial import cKDTree

from ripemap_atlas.geometry.arrays import Floats

NEIGHBOURS = 40
STEEPEST = 0.7
MEETING_STEPS = 4
EXTRAPOLATED_M = 30.0


class Terrain:
    """Level at 0, or else the plane that fits the known heights around the nearest of them."""

    def __init__(self, known: Floats | None = None) -> None:
        self.is_level = known is None
        if known is None:
            return
        self._known, self._index = known, cKDTree(known[:, :2])
        self.lowest_m, self.highest_m = float(known[:, 2].min()), float(known[:, 2].max())
        self.middle_m = float(np.median(known[:, 2]))
        self._planes = np.full((len(known), 3), np.nan)

    def _near(self, xy: Floats) -> tuple[Floats, Floats]:
        """Heights and slopes."""
        nearest = self._index.query(np.nan_to_num(xy))[1]
        # All three columns, since another thread may be half-way through writing a plane.
        new = np.unique(nearest[np.isnan(self._planes[nearest]).any(axis=1)])
        around = self._index.query(
            self._known[new, :2], range(1, min(NEIGHBOURS, len(self._known)) + 1)
        )[1]
        middles = self._known[around].mean(axis=1)
        offsets = self._known[around] - middles[:, None]
        moments = offsets.transpose(0, 2, 1) @ offsets + 0.5 * np.eye(3)
        slopes = np.linalg.solve(moments[:, :2, :2], moments[:, :2, 2:])[..., 0].clip(
            -STEEPEST, STEEPEST
        )
        heights = middles[:, 2] + ((self._known[new] - middles)[:, :2] * slopes).sum(axis=1)
        self._planes[new] = np.column_stack([slopes, heights])
        planes, offsets = (
            self._planes[nearest],
            (xy - self._known[nearest, :2]).clip(-EXTRAPOLATED_M, EXTRAPOLATED_M),
        )
        return planes[:, 2] + (offsets * planes[:, :2]).sum(axis=1), planes[:, :2]

    def roughness_m(self) -> float:
        """The usual distance of a known height from the plane around it."""
        sample = self._known[:: 1 + len(self._known) // 2000]
        return float(np.median(np.abs(sample[:, 2] - self.height(sample[:, :2]))))

    def height(self, xy: Floats) -> Floats:
        return np.zeros(len(xy)) if self.is_level else self._near(xy)[0]

    def reach(self, origins: Floats, rays: Floats, above_m: float = 0.0) -> Floats:
        """How many of its lengths each ray goes to be `above_m` over the ground, or NaN."""
        lengths = np.zeros(len(rays))
        for _ in range(1 if self.is_level else MEETING_STEPS):
            points = origins + lengths[:, None] * rays
            ground, slopes = (0.0, 0.0) if self.is_level else self._near(points[:, :2])
            closing = (rays[:, :2] * slopes).sum(axis=1) - rays[:, 2]
            lengths += (points[:, 2] - ground - above_m) / np.where(closing > 1e-6, closing, np.nan)
        return np.where(lengths > 0, lengths, np.nan)


LEVEL = Terrain()
