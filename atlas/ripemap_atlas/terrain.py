"""The height of the ground."""

import numpy as np
from scipy.spatial import cKDTree

from ripemap_atlas.arrays import Floats

NEIGHBOURS = 24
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
        self._slopes = np.full((len(known), 2), np.nan)

    def _near(self, xy: Floats) -> tuple[Floats, Floats]:
        nearest = self._index.query(np.nan_to_num(xy))[1]
        new = np.unique(nearest[np.isnan(self._slopes[nearest, 0])])
        around = self._index.query(
            self._known[new, :2], range(1, min(NEIGHBOURS, len(self._known)) + 1)
        )[1]
        offsets = self._known[around] - self._known[new, None]
        moments = offsets.transpose(0, 2, 1) @ offsets + 0.5 * np.eye(3)
        self._slopes[new] = np.linalg.solve(moments[:, :2, :2], moments[:, :2, 2:])[..., 0].clip(
            -STEEPEST, STEEPEST
        )
        offsets, slopes = xy - self._known[nearest, :2], self._slopes[nearest]
        rise = (offsets.clip(-EXTRAPOLATED_M, EXTRAPOLATED_M) * slopes).sum(axis=1)
        return self._known[nearest, 2] + rise, slopes

    def height(self, xy: Floats) -> Floats:
        return np.zeros(len(xy)) if self.is_level else self._near(xy)[0]

    def reach(self, origins: Floats, rays: Floats, above_m: float = 0.0) -> Floats:
        """How many of its own lengths each ray goes until it is `above_m` over the ground; NaN if
        never.
        """
        lengths = np.zeros(len(rays))
        for _ in range(1 if self.is_level else MEETING_STEPS):
            points = origins + lengths[:, None] * rays
            ground, slopes = (0.0, 0.0) if self.is_level else self._near(points[:, :2])
            closing = (rays[:, :2] * slopes).sum(axis=1) - rays[:, 2]
            lengths += (points[:, 2] - ground - above_m) / np.where(closing > 1e-6, closing, np.nan)
        return np.where(lengths > 0, lengths, np.nan)


LEVEL = Terrain()
