"""Triangulate the depth of each fruit in a photo, from the other photos that observe it.

Fruit looks too alike for descriptors, so it is matched by the epipolar constraint, size and
ripeness, and the photos vote on each depth. The thresholds are judgements.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ripemap_atlas.geometry.arrays import Floats, Indices
from ripemap_atlas.geometry.camera import Camera
from ripemap_atlas.orchard.canopy import depths_by_size, likelihood_in_canopy, size_likelihood
from ripemap_atlas.orchard.trees import Orchard

# The standard deviation of a true match's epipolar error, in radii of the fruit.
EPIPOLAR_SIGMA_RADII = 0.4
SAME_RIPENESS = 0.07
SAME_DEPTH_M = 0.13
LEAST_PARALLAX = 0.06
# The heights above the ground between which fruit may hang.
LOWEST_M, HIGHEST_M = -0.3, 6.0
LEAST_WEIGHT, LEAST_SUPPORT = 0.003, 0.5
# The best depth must have this share of the support for all the depths on offer.
CLEAR_SHARE = 0.75
MOST_CANDIDATES_PER_FRUIT = 100


class FruitRays(NamedTuple):
    """One photo's camera, its (N, 5) fruit as detected, and their (N, 3) rays of depth 1."""

    camera: Camera
    fruit: Floats
    rays: Floats

    @classmethod
    def of(cls, camera: Camera, fruit: Floats) -> "FruitRays":
        return cls(camera, fruit, camera.rays(fruit[:, :2]))


class _Candidates(NamedTuple):
    """Possible matches: the fruit, the depth that the match would give it, and its likelihood."""

    fruit: Indices
    depth: Floats
    weight: Floats


def triangulate_fruit(
    own: FruitRays,
    others: Iterable[FruitRays],
    orchard: Orchard | None,
) -> Floats:
    """Give the (N,) depths in metres of one photo's fruit; NaN where unmatched or ambiguous.

    With a map, depths that lie within its canopies are favoured.
    """
    depths = np.full(len(own.fruit), np.nan)
    found = (
        [_epipolar_matches(own, other) for other in others if len(other.fruit)]
        if len(depths)
        else []
    )
    if not found:
        return depths
    fruit, depth, weight = map(np.concatenate, zip(*found, strict=True))
    fruit, depth, weight = (values[weight > LEAST_WEIGHT] for values in (fruit, depth, weight))
    # Sorted by fruit and then depth, the candidates that agree with each one are a run.
    keys = fruit * 1000.0 + np.minimum(depth, 900)
    order = np.argsort(keys, kind="stable")
    fruit, depth, weight, keys = fruit[order], depth[order], weight[order], keys[order]
    low, high = (np.searchsorted(keys, keys + reach) for reach in (-SAME_DEPTH_M, SAME_DEPTH_M))
    sums, moments = (np.append(0, np.cumsum(values)) for values in (weight, weight * depth))
    agreeing = sums[high] - sums[low]
    mean = (moments[high] - moments[low]) / np.maximum(agreeing, 1e-9)
    # Each further photo that agrees makes chance much less likely.
    support = agreeing * (1 + agreeing) ** 2
    if orchard:
        support *= likelihood_in_canopy(
            orchard, own.camera.position + mean[:, None] * own.rays[fruit]
        )
    depths[:] = _unambiguous_depths(len(depths), fruit, mean, support, high - low)
    # Those depths give the usual size of a fruit, which then tells near from far.
    if (by_size := depths_by_size(own.fruit[:, 2], depths)) is not None:
        support *= size_likelihood(mean, by_size[fruit])
        depths[:] = _unambiguous_depths(len(depths), fruit, mean, support, high - low)
    return depths


def _unambiguous_depths(
    count: int, fruit: Indices, depth: Floats, support: Floats, sharing: Indices
) -> Floats:
    """Choose for each of `count` fruit the candidate depth that clearly wins, or else NaN.

    `sharing` is how many candidates stand for about the same depth.
    """
    depths = np.full(count, np.nan)
    total = np.bincount(fruit, support / sharing, count)
    clear = np.flatnonzero((support > LEAST_SUPPORT) & (support > CLEAR_SHARE * total[fruit]))
    clear = clear[np.lexsort((-support[clear], fruit[clear]))]
    best = clear[np.unique(fruit[clear], return_index=True)[1]]
    depths[fruit[best]] = depth[best]
    return depths


def _epipolar_matches(own: FruitRays, other: FruitRays) -> _Candidates:
    """List the fruit in another photo that may be each of ours, and triangulate each match.

    Two rays meet only if they lie in one epipolar plane, and so have the same angle about the
    baseline. Sorting by that angle finds the matches without trying every pair.
    """
    baseline = other.camera.position - own.camera.position
    length = np.linalg.norm(baseline) + 1e-9
    forward = baseline / length
    first = np.cross(forward, own.camera.rotation[:, 2] + 1e-3)
    first /= np.linalg.norm(first) + 1e-12
    axes = np.column_stack([np.cross(first, forward), first, forward])
    ours, theirs = own.rays @ axes, other.rays @ axes
    our_angle, their_angle = (np.arctan2(rays[:, 1], rays[:, 0]) for rays in (ours, theirs))
    our_radial, their_radial = (np.hypot(rays[:, 0], rays[:, 1]) + 1e-9 for rays in (ours, theirs))
    sigma = EPIPOLAR_SIGMA_RADII * own.fruit[:, 2] / own.camera.lens.focal_x / our_radial
    order = np.argsort(their_angle, kind="stable")
    low, high = (
        np.searchsorted(their_angle[order], our_angle + reach * sigma) for reach in (-2.2, 2.2)
    )
    counts = np.minimum(high - low, MOST_CANDIDATES_PER_FRUIT)
    a = np.repeat(np.arange(len(ours)), counts)
    b = order[np.arange(len(a)) + np.repeat(low - np.cumsum(counts) + counts, counts)]
    parallax = ours[a, 2] / our_radial[a] - theirs[b, 2] / their_radial[b]
    from_baseline = length / np.maximum(parallax, 1e-9)
    depth = from_baseline / our_radial[a]
    level = own.camera.position[2] - own.camera.ground_m + depth * own.rays[a, 2]
    slack = 0 if own.camera.terrain.is_level else 0.3 * depth
    plausible = (
        (parallax > LEAST_PARALLAX) & (level > LOWEST_M - slack) & (level < HIGHEST_M + slack)
    )
    a, b, depth, from_baseline = (
        a[plausible],
        b[plausible],
        depth[plausible],
        from_baseline[plausible],
    )
    our_size = own.fruit[a, 2] * depth / own.camera.lens.focal_x
    their_size = other.fruit[b, 2] * from_baseline / their_radial[b] / other.camera.lens.focal_x
    angle_error = (our_angle[a] - their_angle[b]) / sigma[a]
    size_error = np.log(our_size / their_size) / 0.2
    ripeness_error = (own.fruit[a, 4] - other.fruit[b, 4]) / SAME_RIPENESS
    weight = np.exp(-0.5 * (angle_error**2 + size_error**2 + ripeness_error**2))
    return _Candidates(a, depth, weight)
