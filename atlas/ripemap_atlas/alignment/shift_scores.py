"""Score every shift that might register some points to the map's trees, by cross-correlation.

Rows repeat, so many shifts fit nearly alike. Ends, gaps and corners tell them apart, and the whole
distribution over shifts is kept, so that a match has a confidence. Points and shifts are (east,
north) in metres.
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import ndtri

from ripemap_atlas.geometry.arrays import Floats, to_the_right
from ripemap_atlas.orchard.trees import Orchard

Grid = np.ndarray
"""A float32 value for each shift, north down the rows and east along them."""
# The density of points away from any tree, against the mean within a block. A judgement.
OUTLIER_SHARE = 0.04


class ShiftConfidence(NamedTuple):
    """The probabilities that a shift is right to half a tree and half a row, and its error."""

    tree: float
    row: float
    sigma_m: float


class ShiftGrid:
    """The candidate shifts: a square grid, `values`, that reaches `reach_m` each way.

    `spread_m` is the standard deviation of points about their tree. `across_m` is that across the
    row, if it is wider, as on a V-trellis.
    """

    def __init__(
        self, orchard: Orchard, reach_m: float, spread_m: float, across_m: float = 0.0
    ) -> None:
        self._orchard, self._spread_m = orchard, spread_m
        extra_m = np.sqrt(max(across_m**2 - spread_m**2, 0))
        copies = 1 + 2 * int(4 * extra_m / spread_m)
        self._sideways_m = extra_m * ndtri((np.arange(copies) + 0.5) / copies)
        self.cell_m = float(np.clip(spread_m / 2.8, 0.1, 0.3))
        self._reach = round(reach_m / self.cell_m)
        steps = np.arange(-self._reach, self._reach + 1) * self.cell_m
        self.values = np.dstack(np.meshgrid(steps, steps)).astype(np.float32)

    def gaussian(self, sigma_m: float, centre: Floats | float = 0.0) -> Grid:
        """Give a round Gaussian distribution over the shifts, which sums to 1."""
        squared = ((self.values - centre) ** 2).sum(axis=2)
        gaussian = np.exp(-0.5 * squared / sigma_m**2).astype(np.float32)
        return gaussian / gaussian.sum()

    def log_likelihood(self, points: Floats, searched: Floats | None = None) -> Grid:
        """Give each shift's mean log likelihood of (N, 2) points, against points strewn evenly.

        `searched` is (M, 2) samples of the area in which points could have been found. With it, a
        tree that has no points counts against a shift too.
        """
        both = points if searched is None else np.concatenate([points, searched])
        corner = both.min(axis=0)
        size = np.floor((both.max(axis=0) - corner) / self.cell_m + 0.5).astype(int) + 1
        density = self._density(corner, size)

        def mean_under(image: Grid, places: Floats) -> Grid:
            histogram = self._histogram(places - corner, size)
            return cv2.matchTemplate(image, histogram, cv2.TM_CCORR) / len(places)

        score = mean_under(np.log(density), points)
        if searched is None:
            return score
        return score - np.log(np.maximum(mean_under(density, searched), OUTLIER_SHARE))

    def smoothed(self, log_likelihood: Grid) -> Grid:
        """Average a likelihood over each cell and its neighbours, taking and giving its log.

        A peak narrower than a cell would seem higher where it falls on the grid. Over many photos
        that would add up, and make one of several equal shifts look certain.
        """
        top, size = log_likelihood.max(), log_likelihood.shape[::-1]
        fine = cv2.resize(log_likelihood - top, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
        coarse = cv2.resize(cv2.exp(np.maximum(fine, -60)), size, interpolation=cv2.INTER_AREA)
        return np.log(cv2.GaussianBlur(coarse, (0, 0), 1.2)) + top

    def _histogram(self, offsets: Floats, size: np.ndarray) -> Grid:
        columns, rows = np.clip(np.floor(offsets / self.cell_m + 0.5).astype(int), 0, size - 1).T
        return (
            np.bincount(rows * size[0] + columns, None, size.prod())
            .reshape(size[::-1])
            .astype(np.float32)
        )

    def _density(self, corner: Floats, size: np.ndarray) -> Grid:
        """Draw the density of points that the map predicts, over an area and the reach around it.

        It is about 1 on average within a block. `size` is in cells, east and north.
        """
        orchard, blur = self._orchard, self._spread_m / self.cell_m
        border = int(4 * blur) + 1
        margin = self._reach + border
        corner, size = corner - margin * self.cell_m, size + 2 * margin
        half = size * self.cell_m / 2
        nearby = orchard.index.query_ball_point(corner + half, half.max(), p=np.inf)
        sideways = self._sideways_m[:, None, None] * to_the_right(orchard.along[nearby])
        offsets = (orchard.xy[nearby] - corner + sideways).reshape(-1, 2)
        offsets = offsets[((offsets >= 0) & (offsets < 2 * half)).all(axis=1)]
        # Four half-cell nudges keep a tree's place finer than the grid.
        nudges = np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)]) * self.cell_m / 4
        trees = cv2.GaussianBlur(
            self._histogram((offsets[:, None] + nudges).reshape(-1, 2), size) / 4, (0, 0), blur
        )
        per_tree = (
            orchard.spacing_m * orchard.row_spacing_m / self.cell_m**2 / len(self._sideways_m)
        )
        return (OUTLIER_SHARE + per_tree * trees[border:-border, border:-border]).astype(np.float32)

    def peak(
        self, probabilities: Grid, near: Floats | None = None, within_m: float = np.inf
    ) -> Floats:
        """Find the likeliest shift, finer than the grid; if `near` is given, `within_m` of it."""
        allowed = (
            probabilities
            if near is None
            else probabilities * (np.linalg.norm(self.values - near, axis=2) <= within_m)
        )
        row, column = np.unravel_index(allowed.argmax(), probabilities.shape)
        around = np.s_[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3]
        return np.average(
            self.values[around].reshape(-1, 2),
            0,
            probabilities[around].ravel().astype(float) + 1e-300,
        )

    def confidence_at(self, probabilities: Grid, shift: Floats, at: Floats) -> ShiftConfidence:
        """Sum the probability that lies within half a tree, and half a row, of a shift.

        `probabilities` sum to 1. The row nearest to the point `at` gives the rows' direction.
        """
        orchard = self._orchard
        along = orchard.along[orchard.index.query(at + shift)[1]]
        offsets = self.values - shift.astype(np.float32)
        in_row = np.abs(offsets @ to_the_right(along)) < orchard.row_spacing_m / 2
        on_tree = in_row & (np.abs(offsets @ along) < orchard.tree_spacing_m / 2)
        sigma_m = np.sqrt((probabilities * (offsets**2).sum(axis=2)).sum() / 2)
        return ShiftConfidence(
            min(1.0, float(probabilities[on_tree].sum())),
            min(1.0, float(probabilities[in_row].sum())),
            float(sigma_m),
        )


def posterior(log_likelihood: Grid, prior: Grid | float = 1.0) -> Grid:
    """Combine a log likelihood and a prior by Bayes' rule, into probabilities that sum to 1."""
    probabilities = np.exp(log_likelihood - log_likelihood.max()) * prior + np.float32(1e-30)
    return probabilities / probabilities.sum()
