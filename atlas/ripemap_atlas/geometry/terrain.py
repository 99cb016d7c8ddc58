"""Interpolate the height of the ground, and intersect rays with it."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.spatial import cKDTree

from ripemap_atlas.geometry.arrays import Floats

# The known heights that each plane is fitted to, and its steepest slope. All four are judgements.
NEIGHBOURS = 40
STEEPEST = 0.7
INTERSECTION_STEPS = 4
EXTRAPOLATED_M = 30.0


class Ground(ABC):
    """The surface of the ground, in a frame of metres east, north and up."""

    _steps = INTERSECTION_STEPS

    @abstractmethod
    def heights_and_slopes(self, xy: Floats) -> tuple[Floats, Floats]:
        """Give the (N,) heights and the (N, 2) slopes at (N, 2) points of (east, north)."""

    def height(self, xy: Floats) -> Floats:
        """Give the (N,) heights of the ground at (N, 2) points of (east, north)."""
        return self.heights_and_slopes(xy)[0]

    def above(self, points: Floats) -> Floats:
        """Give the (N,) heights of (N, 3) points above the ground."""
        return points[:, 2] - self.height(points[:, :2])

    def reach(self, origins: Floats, rays: Floats, above_m: float = 0.0) -> Floats:
        """Intersect (N, 3) rays with the surface `above_m` over the ground, by Newton's method.

        Gives the (N,) multiples of the rays that lead there from `origins`, or NaN for a miss.
        """
        lengths = np.zeros(len(rays))
        for _ in range(self._steps):
            points = origins + lengths[:, None] * rays
            ground, slopes = self.heights_and_slopes(points[:, :2])
            closing = (rays[:, :2] * slopes).sum(axis=1) - rays[:, 2]
            lengths += (points[:, 2] - ground - above_m) / np.where(closing > 1e-6, closing, np.nan)
        return np.where(lengths > 0, lengths, np.nan)


class Plane(Ground):
    """Flat ground through a (3,) point, with a (2,) slope to the east and to the north.

    >>> Plane(np.array([0, 0, 5.0]), np.array([0.1, 0])).height(np.array([[10.0, 3]])).tolist()
    [6.0]
    """

    _steps = 1

    def __init__(self, point: Floats, slope: Floats) -> None:
        self._point, self.slope = point, slope

    @classmethod
    def level_at(cls, height_m: float) -> "Plane":
        return cls(np.array([0, 0, height_m], float), np.zeros(2))

    @classmethod
    def through(cls, points: Floats) -> "Plane":
        """Fit a plane to (N, 3) points by least squares."""
        middles, slopes = _fit_planes(points[None])
        return cls(middles[0], slopes[0])

    def heights_and_slopes(self, xy: Floats) -> tuple[Floats, Floats]:
        heights = self._point[2] + np.nan_to_num(xy - self._point[:2]) @ self.slope
        return heights, np.broadcast_to(self.slope, xy.shape)


class Terrain(Ground):
    """Ground of any shape, as planes fitted by least squares around (N, 3) known points."""

    def __init__(self, known: Floats, neighbours: int = NEIGHBOURS) -> None:
        self._known, self._index = known, cKDTree(known[:, :2])
        self._neighbours = range(1, min(neighbours, len(known)) + 1)
        self.lowest_m, self.highest_m = float(known[:, 2].min()), float(known[:, 2].max())
        self.middle_m = float(np.median(known[:, 2]))
        self._planes = np.full((len(known), 3), np.nan)

    def heights_and_slopes(self, xy: Floats) -> tuple[Floats, Floats]:
        nearest = self._index.query(np.nan_to_num(xy))[1]
        # All three columns, since another thread may be half-way through writing a plane.
        new = np.unique(nearest[np.isnan(self._planes[nearest]).any(axis=1)])
        if len(new):
            around = self._index.query(self._known[new, :2], self._neighbours)[1]
            middles, slopes = _fit_planes(self._known[around])
            heights = middles[:, 2] + ((self._known[new] - middles)[:, :2] * slopes).sum(axis=1)
            self._planes[new] = np.column_stack([slopes, heights])
        planes = self._planes[nearest]
        offsets = (xy - self._known[nearest, :2]).clip(-EXTRAPOLATED_M, EXTRAPOLATED_M)
        return planes[:, 2] + (offsets * planes[:, :2]).sum(axis=1), planes[:, :2]

    def roughness_m(self) -> float:
        """Give the median distance of a known height from the plane fitted around it."""
        return float(np.median(np.abs(self.above(self._known[:: 1 + len(self._known) // 2000]))))


def _fit_planes(points: Floats) -> tuple[Floats, Floats]:
    """Fit a plane to each of (K, N, 3) sets of points, as (K, 3) middles and (K, 2) slopes."""
    middles = points.mean(axis=1)
    offsets = points - middles[:, None]
    moments = offsets.transpose(0, 2, 1) @ offsets + 0.5 * np.eye(3)
    slopes = np.linalg.solve(moments[:, :2, :2], moments[:, :2, 2:])[..., 0]
    return middles, slopes.clip(-STEEPEST, STEEPEST)


LEVEL = Plane.level_at(0)
