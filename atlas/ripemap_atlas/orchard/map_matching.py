"""Match points to the map: give each its tree, row and block, with a confidence."""

from typing import NamedTuple

import numpy as np

from ripemap_atlas.geometry.arrays import Flags, Floats, Indices
from ripemap_atlas.orchard.trees import Orchard
from ripemap_atlas.records import MatchColumns

# A tree or row is named only if it is more likely right than wrong.
LEAST_CONFIDENCE = 0.5
# The weight of "none of these trees": that of a tree this many sigmas away.
OUTLIER_WEIGHT = np.exp(-0.5 * 3.5**2)
# A point further than this from every tree is outside the orchard. A judgement.
BLOCK_REACH_M = 10.0
MOST_CANDIDATES = 64


class Matches(NamedTuple):
    """The tree that each of N points was matched to."""

    tree: Indices
    """The likeliest tree, even where it is in doubt; -1 outside the orchard."""
    confidence: Floats
    row_confidence: Floats
    """With `confidence`, the probabilities that the row and the tree are right."""

    def named(self, orchard: Orchard) -> MatchColumns:
        """Give the columns `tree_id`, `row`, `block` and `confidence`; None for a doubtful name."""
        inside = self.tree >= 0

        def names(column: str, known: Flags) -> list[str | None]:
            return np.where(
                known, orchard.trees[column].to_numpy()[self.tree], np.array(None)
            ).tolist()

        return {
            "tree_id": names("tree_id", inside & (self.confidence > LEAST_CONFIDENCE)),
            "row": names("row", inside & (self.row_confidence > LEAST_CONFIDENCE)),
            "block": names("block", inside),
            "confidence": self.confidence.round(4).tolist(),
        }


def match_points(orchard: Orchard, points: Floats, sigma_m: float) -> Matches:
    """Match (N, 2) points of (east, north) in metres to their nearest trees.

    Confidence is the posterior probability, given a Gaussian error of `sigma_m` along each axis.
    NaN matches nothing. Of two equally near trees the one earlier in the map is chosen, and it is
    in doubt.
    """
    known = np.isfinite(points.sum(axis=1))
    count = int(min(len(orchard), MOST_CANDIDATES, 3 + 3 * (sigma_m / orchard.spacing_m) ** 2))
    distances, trees = orchard.index.query(np.where(known[:, None], points, 0), range(1, count + 1))
    weights = np.exp(-0.5 * (distances / sigma_m) ** 2)
    best = np.where(distances == distances[:, :1], trees, len(orchard)).min(axis=1)
    inside = known & (distances[:, 0] < max(BLOCK_REACH_M, orchard.spacing_m))
    total = np.where(inside, weights.sum(axis=1) + OUTLIER_WEIGHT, np.inf)
    in_row = orchard.row_of[trees] == orchard.row_of[best, None]
    return Matches(
        np.where(inside, best, -1), weights[:, 0] / total, (weights * in_row).sum(axis=1) / total
    )
