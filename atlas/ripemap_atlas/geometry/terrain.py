"""Interpolate the height of the ground, and intersect rays with it."""

import numpy as np
from scipy.spatial import cKDTree

from ripemap_atlas.geometry.arrays import Floats

# The known heights that each plane is fitted to, and its steepest slope. All four are judgements.
NEIGHBOURS = 40
STEEPEST = 0.7
INTERSECTION_STEPS = 4
EXTRAPOLATED_M = 30.0


class Terrain:
    """The ground, as planes fitted by least squares around known heights.

    `known` is (N, 3) of (east, north, up) in metres. Without it, the ground is level at 0.
    """

    def __init__(self, known: Floats | None = None) -> None:
        self.is_level = known is None
        if known is None:
            return
        self._known, self._index = known, cKDTree(known[:, :2])
        self.lowest_m, self.highest_m = float(known[:, 2].min()), float(known[:, 2].max())
        self.middle_m = float(np.median(known[:, 2]))
        self._planes = np.full((len(known), 3), np.nan)

    def _heights_and_slopes(self, xy: Floats) -> tuple[Floats, Floats]:
        """Give (N,) heights and (N, 2) slopes at (N, 2) points, fitting planes on first use."""
        nearest = self._index.query(np.nan_to_num(xy))[1]
        # All three columns, since another thread may be half-way through writing a plane.
        new = np.unique(nearest[np.isnan(self._planes[nearest]).any(axis=1)])
        around = self._index.query(
            self._known[new, :2], range(1, min(NEIGHBOURS, len(self._known)) + 1)
        )[1]
        middles = self._known[around].mean(axis=1)
        offsets = self._known[around] - middles[:, None]
        moments = offsets.transpose(0, 2, 1) @ offsets + 0.5 * np.eye(3)
        slopes = np.linalg.solve(moments[:, :2, :2], moments[:, :2, 2:])[..., 0]
        slopes = slopes.clip(-STEEPEST, STEEPEST)
        heights = middles[:, 2] + ((self._known[new] - middles)[:, :2] * slopes).sum(axis=1)
        self._planes[new] = np.column_stack([slopes, heights])
        planes = self._planes[nearest]
        offsets = (xy - self._known[nearest, :2]).clip(-EXTRAPOLATED_M, EXTRAPOLATED_M)
        return planes[:, 2] + (offsets * planes[:, :2]).sum(axis=1), planes[:, :2]

    def roughness_m(self) -> float:
        """Give the median distance of a known height from the plane fitted around it."""
        sample = self._known[:: 1 + len(self._known) // 2000]
        return float(np.median(np.abs(sample[:, 2] - self.height(sample[:, :2]))))

    def height(self, xy: Floats) -> Floats:
        """Give the (N,) heights of the ground at (N, 2) points of (east, north)."""
        return np.zeros(len(xy)) if self.is_level else self._heights_and_slopes(xy)[0]

    def reach(self, origins: Floats, rays: Floats, above_m: float = 0.0) -> Floats:
        """Intersect (N, 3) rays with the surface `above_m` over the ground, by Newton's method.

        Gives the (N,) multiples of the rays that lead there from `origins`, or NaN for a miss.
        """
        lengths = np.zeros(len(rays))
        for _ in range(1 if self.is_level else INTERSECTION_STEPS):
            points = origins + lengths[:, None] * rays
            ground, slopes = (
                (0.0, 0.0) if self.is_level else self._heights_and_slopes(points[:, :2])
            )
            closing = (rays[:, :2] * slopes).sum(axis=1) - rays[:, 2]
            lengths += (points[:, 2] - ground - above_m) / np.where(closing > 1e-6, closing, np.nan)
        return np.where(lengths > 0, lengths, np.nan)


LEVEL = Terrain()
