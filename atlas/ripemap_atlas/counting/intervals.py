"""Give a tree's count and its ripe share, each with a 90% interval.

The errors of the method were set on simulated orchards; docs/accuracy.md says how often they hold.
"""

import math
from typing import NamedTuple

import numpy as np

from ripemap_atlas.counting.canopy_patches import PatchCount

Z = 1.645
# A count's error as a share of it, besides that of chance. Mapped fruit adds a share of the fruit
# that is only inferred.
MAPPED_ERROR, INFERRED_ERROR, PATCH_ERROR = 0.07, 0.5, 0.35
# The error in the log odds of a ripe fruit, as light shifts the colours.
MAPPED_ODDS_ERROR, PATCH_ODDS_ERROR = 0.3, 0.6
# The share of a tree's fruit that may be its neighbours', of any colour.
STRAY_SHARE = 0.05
# The standard deviation of the false fruit on a tree, such as yellow leaves.
STRAY_FRUIT = 4.0
# Patches count what one view shows, and the fuller a tree is, the more the others would add. The
# square of that factor doubles at the first count, and stops at the second figure.
CROWDED_FRUIT, MOST_HIDDEN = 80, 3.5
# Neighbours always hide a little, so a count is scaled up only with less of its tree in view.
USUAL_COVERAGE = 0.8
# A tree may carry this much fruit in the part that is out of view, however bare the rest is.
UNSEEN_FRUIT = 25


class Estimate(NamedTuple):
    """A figure, and the bounds of its 90% interval."""

    value: float
    low: float
    high: float


def of_landmarks(fruit: np.ndarray, coverage: float) -> tuple[Estimate, Estimate | None]:
    """Estimate the count and the ripe share from a tree's hanging `FRUIT_RECORD`s.

    `coverage` is the share of the tree that was in view, of the sides that were photographed.
    """
    weight, own, ripe = (fruit[name].astype(float) for name in ("weight", "own", "ripe"))
    total, coverage = max(weight.sum(), 0), min(coverage / USUAL_COVERAGE, 1)
    # Each landmark stands for a chance number of missed fruit, and may be a neighbour's.
    variance = (np.abs(weight * (weight - 1)) + 2 * weight**2 * own * (1 - own)).sum()
    variance += STRAY_FRUIT**2 * min(total / 10, 1)
    inferred = 1 - coverage * np.minimum(weight, 1) @ fruit["is_tracked"] / total if total else 1
    error = math.hypot(MAPPED_ERROR, INFERRED_ERROR * inferred)
    count = _count(total / coverage, variance, error, coverage)
    if not total:
        return count, None
    sample = min(total**2 / (weight**2).sum(), len(weight))
    return count, _share(float(np.clip(weight @ ripe / total, 0, 1)), sample, MAPPED_ODDS_ERROR)


def of_patches(patches: PatchCount) -> tuple[Estimate, Estimate | None]:
    """Estimate the count and the ripe share from a count by patches."""
    coverage = min(patches.coverage / USUAL_COVERAGE, 1)
    count = _count(patches.fruit, patches.fruit, PATCH_ERROR, coverage)
    hidden = min(1 + patches.fruit / CROWDED_FRUIT, MOST_HIDDEN)
    count = count._replace(high=count.high * np.sqrt(hidden))
    if patches.ripe_share is None:
        return count, None
    return count, _share(patches.ripe_share, patches.fruit * patches.coverage, PATCH_ODDS_ERROR)


def _count(fruit: float, variance: float, error: float, coverage: float) -> Estimate:
    """Give an interval that is even in the logarithm, since a count errs by a factor."""
    factor = math.exp(Z * math.sqrt((variance + 1) / (fruit + 1) ** 2 + error**2))
    high = (fruit + 1) * factor - 1 + UNSEEN_FRUIT * (1 - coverage)
    return Estimate(fruit, max((fruit + 1) / factor - 1, 0), high)


def _share(share: float, sample: float, odds_error: float) -> Estimate:
    """Give Wilson's interval, for a sample that is made smaller to allow for the method's error."""
    sample = 1 / (1 / sample + odds_error**2 * share * (1 - share))
    middle = (share + Z**2 / (2 * sample)) / (1 + Z**2 / sample)
    half = Z * math.sqrt(share * (1 - share) * sample + Z**2 / 4) / (sample + Z**2)
    low, high = np.array([middle - half - STRAY_SHARE, middle + half]) / (1 - STRAY_SHARE)
    return Estimate(share, max(low, 0), min(high, 1))
