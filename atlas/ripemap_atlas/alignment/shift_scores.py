"""How well each possible shift lays some points on the map's trees.

Rows repeat, so many shifts fit nearly alike. Ends, gaps and corners tell them apart, and the
whole spread of likely shifts is kept, so that a match can say how sure it is.
"""

from typing import NamedTuple

import cv2
import numpy as np

from ripemap_atlas.geometry.arrays import Floats, to_the_right
from ripemap_atlas.orchard.trees import Orchard

Grid = np.ndarray
"""A float32 value for each shift, north down the rows and east along them."""
STRAY_SHARE = 0.04


class ShiftConfidence(NamedTuple):
    """The chances that a shift is right to within half a tree, and to within half a row."""

    tree: float
    row: float
    sigma_m: float


class Shifts:
    def __init__(self, orchard: Orchard, reach_m: float, spread_m: float) -> None:
        """`spread_m` is the standard deviation of points about their tree."""
        self._orchard, self._spread_m = orchard, spread_m
        self.cell_m = float(np.clip(spread_m / 2.8, 0.1, 0.3))
        self._reach = round(reach_m / self.cell_m)
        steps = np.arange(-self._reach, self._reach + 1) * self.cell_m
        self.values = np.dstack(np.meshgrid(steps, steps)).astype(np.float32)

    def bell(self, sigma_m: float, centre: Floats | float = 0.0) -> Grid:
        bell = np.exp(-0.5 * ((self.values - centre) ** 2).sum(axis=2) / sigma_m**2).astype(
            np.float32
        )
        return bell / bell.sum()

    def fit(self, points: Floats, searched: Floats | None = None) -> Grid:
        """The mean log likelihood of a point, over that of points strewn evenly.

        `searched` samples the area in which points could have been found. With it, a tree
        that has no points counts against a shift too.
        """
        both = points if searched is None else np.concatenate([points, searched])
        corner = both.min(axis=0)
        size = np.floor((both.max(axis=0) - corner) / self.cell_m + 0.5).astype(int) + 1
        density = self._density(corner, size)

        def mean_under(image: Grid, places: Floats) -> Grid:
            return cv2.matchTemplate(
                image, self._counts(places - corner, size), cv2.TM_CCORR
            ) / len(places)

        fit = mean_under(np.log(density), points)
        return (
            fit
            if searched is None
            else fit - np.log(np.maximum(mean_under(density, searched), STRAY_SHARE))
        )

    def softened(self, log_likelihood: Grid) -> Grid:
        """Averaged over each cell and its neighbours.

        A peak narrower than a cell would seem higher where it falls on the grid. Over many photos
        that would add up, and make one of several equal shifts look certain.
        """
        top, size = log_likelihood.max(), log_likelihood.shape[::-1]
        fine = cv2.resize(log_likelihood - top, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
        coarse = cv2.resize(cv2.exp(np.maximum(fine, -60)), size, interpolation=cv2.INTER_AREA)
        return np.log(cv2.GaussianBlur(coarse, (0, 0), 1.2)) + top

    def _counts(self, offsets: Floats, size: np.ndarray) -> Grid:
        columns, rows = np.clip(np.floor(offsets / self.cell_m + 0.5).astype(int), 0, size - 1).T
        return (
            np.bincount(rows * size[0] + columns, None, size.prod())
            .reshape(size[::-1])
            .astype(np.float32)
        )

    def _density(self, corner: Floats, size: np.ndarray) -> Grid:
        """About 1 on average within a block, over the points' area and the reach around it."""
        orchard, blur = self._orchard, self._spread_m / self.cell_m
        border = int(4 * blur) + 1
        corner, size = (
            corner - (self._reach + border) * self.cell_m,
            size + 2 * (self._reach + border),
        )
        half = size * self.cell_m / 2
        offsets = (
            orchard.xy[orchard.index.query_ball_point(corner + half, half.max(), p=np.inf)] - corner
        )
        offsets = offsets[((offsets >= 0) & (offsets < 2 * half)).all(axis=1)]
        # Four half-cell nudges keep a tree's place finer than the grid.
        nudges = np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)]) * self.cell_m / 4
        trees = cv2.GaussianBlur(
            self._counts((offsets[:, None] + nudges).reshape(-1, 2), size) / 4, (0, 0), blur
        )
        per_tree = orchard.spacing_m * orchard.row_spacing_m / self.cell_m**2
        return (STRAY_SHARE + per_tree * trees[border:-border, border:-border]).astype(np.float32)

    def peak(self, chances: Grid, near: Floats | None = None, within_m: float = np.inf) -> Floats:
        """The likeliest shift, finer than the grid; if `near` is given, `within_m` of it."""
        allowed = (
            chances
            if near is None
            else chances * (np.linalg.norm(self.values - near, axis=2) <= within_m)
        )
        row, column = np.unravel_index(allowed.argmax(), chances.shape)
        around = np.s_[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3]
        return np.average(
            self.values[around].reshape(-1, 2), 0, chances[around].ravel().astype(float) + 1e-300
        )

    def confidence_at(self, chances: Grid, shift: Floats, at: Floats) -> ShiftConfidence:
        """`chances` sum to 1. `at` is a place whose rows give the direction."""
        orchard = self._orchard
        along = orchard.along[orchard.index.query(at + shift)[1]]
        offsets = self.values - shift.astype(np.float32)
        in_row = np.abs(offsets @ to_the_right(along)) < orchard.row_spacing_m / 2
        on_tree = in_row & (np.abs(offsets @ along) < orchard.tree_spacing_m / 2)
        sigma_m = np.sqrt((chances * (offsets**2).sum(axis=2)).sum() / 2)
        return ShiftConfidence(
            min(1.0, float(chances[on_tree].sum())),
            min(1.0, float(chances[in_row].sum())),
            float(sigma_m),
        )


def as_chances(log_likelihood: Grid, prior: Grid | float = 1.0) -> Grid:
    chances = np.exp(log_likelihood - log_likelihood.max()) * prior + np.float32(1e-30)
    return chances / chances.sum()
