"""How far along its ray each fruit hangs, from where other photos see the same fruit."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ripemap_atlas.geometry.arrays import Floats, Indices
from ripemap_atlas.geometry.camera import Camera
from ripemap_atlas.orchard.canopy import depths_by_size, likelihood_in_canopy, size_likelihood
from ripemap_atlas.orchard.trees import Orchard

# In radii of the fruit.
RAYS_MEET_WITHIN = 0.4
SAME_RIPENESS = 0.07
SAME_DEPTH_M = 0.13
LEAST_PARALLAX = 0.06
LOWEST_M, HIGHEST_M = -0.3, 6.0
LEAST_WEIGHT, LEAST_SUPPORT = 0.003, 0.5
# The best depth must have this share of the support for all the depths on offer.
CLEAR_SHARE = 0.75
MOST_CANDIDATES_PER_FRUIT = 100


class FruitRays(NamedTuple):
    camera: Camera
    fruit: Floats
    rays: Floats

    @classmethod
    def of(cls, camera: Camera, fruit: Floats) -> "FruitRays":
        return cls(camera, fruit, camera.rays(fruit[:, :2]))


def triangulate_fruit(
    own: FruitRays,
    others: Iterable[FruitRays],
    orchard: Orchard | None,
) -> Floats:
    """Depths along the line of sight; NaN where in doubt.

    A map favours its canopies.
    """
    depths = np.full(len(own.fruit), np.nan)
    found = [_candidates(own, other) for other in others if len(other.fruit)] if len(depths) else []
    if not found:
        return depths
    fruit, depth, weight = map(np.concatenate, zip(*found, strict=True))
    fruit, depth, weight = (values[weight > LEAST_WEIGHT] for values in (fruit, depth, weight))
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
    depths[:] = _clear_choice(len(depths), fruit, mean, support, high - low)
    # Those depths give the usual size of a fruit, which then tells near from far.
    if (by_size := depths_by_size(own.fruit[:, 2], depths)) is not None:
        support *= size_likelihood(mean, by_size[fruit])
        depths[:] = _clear_choice(len(depths), fruit, mean, support, high - low)
    return depths


def _clear_choice(
    count: int, fruit: Indices, depth: Floats, support: Floats, sharing: Indices
) -> Floats:
    """`sharing` is how many candidates stand for about the same depth."""
    depths = np.full(count, np.nan)
    total = np.bincount(fruit, support / sharing, count)
    clear = np.flatnonzero((support > LEAST_SUPPORT) & (support > CLEAR_SHARE * total[fruit]))
    clear = clear[np.lexsort((-support[clear], fruit[clear]))]
    best = clear[np.unique(fruit[clear], return_index=True)[1]]
    depths[fruit[best]] = depth[best]
    return depths


def _candidates(own: FruitRays, other: FruitRays) -> tuple[Indices, Floats, Floats]:
    """Two rays meet only if they make the same angle about the line between the cameras."""
    baseline = other.camera.position - own.camera.position
    length = np.linalg.norm(baseline) + 1e-9
    forward = baseline / length
    first = np.cross(forward, own.camera.rotation[:, 2] + 1e-3)
    first /= np.linalg.norm(first) + 1e-12
    axes = np.column_stack([np.cross(first, forward), first, forward])
    ours, theirs = own.rays @ axes, other.rays @ axes
    our_angle, their_angle = (np.arctan2(rays[:, 1], rays[:, 0]) for rays in (ours, theirs))
    our_out, their_out = (np.hypot(rays[:, 0], rays[:, 1]) + 1e-9 for rays in (ours, theirs))
    sigma = RAYS_MEET_WITHIN * own.fruit[:, 2] / own.camera.lens.focal_x / our_out
    order = np.argsort(their_angle, kind="stable")
    low, high = (
        np.searchsorted(their_angle[order], our_angle + reach * sigma) for reach in (-2.2, 2.2)
    )
    counts = np.minimum(high - low, MOST_CANDIDATES_PER_FRUIT)
    a = np.repeat(np.arange(len(ours)), counts)
    b = order[np.arange(len(a)) + np.repeat(low - np.cumsum(counts) + counts, counts)]
    parallax = ours[a, 2] / our_out[a] - theirs[b, 2] / their_out[b]
    out = length / np.maximum(parallax, 1e-9)
    depth = out / our_out[a]
    level = own.camera.position[2] - own.camera.ground_m + depth * own.rays[a, 2]
    slack = 0 if own.camera.terrain.is_level else 0.3 * depth
    fit = (parallax > LEAST_PARALLAX) & (level > LOWEST_M - slack) & (level < HIGHEST_M + slack)
    a, b, depth, out = a[fit], b[fit], depth[fit], out[fit]
    our_size = own.fruit[a, 2] * depth / own.camera.lens.focal_x
    their_size = other.fruit[b, 2] * out / their_out[b] / other.camera.lens.focal_x
    unlike = ((our_angle[a] - their_angle[b]) / sigma[a]) ** 2 + (
        np.log(our_size / their_size) / 0.2
    ) ** 2
    return (
        a,
        depth,
        np.exp(-0.5 * (unlike + ((own.fruit[a, 4] - other.fruit[b, 4]) / SAME_RIPENESS) ** 2)),
    )
