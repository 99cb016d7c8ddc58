"""Find the canopies that rays meet, or that points lie in.

Each canopy is modelled as an upright spheroid with a soft edge. Its constants are judgements.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ripemap_atlas.geometry.arrays import Floats, Indices
from ripemap_atlas.orchard.trees import Orchard

# The share of a tree's height that is below its canopy.
CLEAR_TRUNK_SHARE = 0.1
# The standard deviation of a real canopy's edge about the spheroid, in radii.
EDGE_SOFTNESS = 0.12
# How far, in radii, the fruit of neighbouring trees mingles.
MINGLING = 0.3
# The probability that a ray through the middle of a canopy stops there.
OPACITY = 0.96
# The standard deviation of the logarithm of a fruit's size.
SIZE_SPREAD = 0.15
# A ray further than this from every canopy, in radii, shows something else.
WIDEST_MISS = 2.2
SAMPLE_STEP_M = 1.2
MOST_SAMPLES = 12
LONGEST_RAY_M = 150.0


class Hits(NamedTuple):
    """The tree that each of N rays or points belongs to."""

    tree: Indices
    """-1 for a ray that meets none."""
    point: Floats
    """(N, 3), in world axes; NaN for a ray that meets no tree."""
    confidence: Floats
    """The probability that it is this tree, if the pose is right."""
    row_confidence: Floats


def centres_and_axes(orchard: Orchard, trees: Indices) -> tuple[Floats, Floats]:
    """Give the centres and semi-axes of some trees' canopies, each (..., 3) in metres."""
    half = orchard.height_m[trees] * (1 - CLEAR_TRUNK_SHARE) / 2
    level = orchard.ground_m[trees] + orchard.height_m[trees] - half
    radius = orchard.radius_m[trees]
    centres = np.concatenate([orchard.xy[trees], level[..., None]], -1)
    return centres, np.stack([radius, radius, half], -1)


def cast_rays(
    orchard: Orchard, origin: Floats, rays: Floats, by_size: Floats | None = None
) -> Hits:
    """Find the canopy that each of (N, 3) rays from one origin most likely meets first.

    `by_size`, if given, is the (N,) depths that `depths_by_size` expects of the rays' fruit.
    """
    trees = _candidate_trees(orchard, origin, rays)
    centres, axes = centres_and_axes(orchard, trees)
    # Scaled by its axes, each canopy is a unit sphere, and `miss` is in radii.
    start, direction = (origin - centres) / axes, rays[:, None] / axes
    squared_length = np.einsum("nkc,nkc->nk", direction, direction)
    nearest = -np.einsum("nkc,nkc->nk", start, direction) / squared_length
    miss = np.sqrt(
        np.maximum(np.einsum("nkc,nkc->nk", start, start) - nearest**2 * squared_length, 0)
    )
    entry = nearest - np.sqrt(np.maximum(0.8 - miss**2, 0) / squared_length)
    # Rule out repeated candidates, and canopies behind the camera.
    miss[:, 1:][trees[:, 1:] == trees[:, :-1]] = np.inf
    miss[entry <= 0] = np.inf
    order = np.argsort(entry, axis=1, kind="stable")
    trees, miss, entry = (np.take_along_axis(values, order, 1) for values in (trees, miss, entry))
    stopped = OPACITY * ndtr((0.92 - miss) / EDGE_SOFTNESS)
    probability = stopped * np.cumprod(1 - stopped, axis=1) / (1 - stopped)
    if by_size is not None:
        probability *= size_likelihood(entry.astype(float), by_size[:, None])
    probability /= probability.sum(axis=1, keepdims=True) + 1e-300
    best = np.arange(len(rays)), probability.argmax(axis=1)
    hit = miss[best] < WIDEST_MISS
    same_row = orchard.row_of[trees] == orchard.row_of[trees[best], None]
    # Well outside every canopy, even the nearest one is only a guess.
    plausible = hit * ndtr((1.5 - miss[best]) / 0.2)
    return Hits(
        tree=np.where(hit, trees[best], -1),
        point=np.where(hit[:, None], origin + entry[best][:, None] * rays, np.nan),
        confidence=probability[best] * plausible,
        row_confidence=(probability * same_row).sum(axis=1) * hit,
    )


def size_likelihood(depth: Floats, by_size: Floats) -> Floats:
    """Score depths from about 0 to 1 against those that the fruit's apparent sizes suggest."""
    return np.exp(-0.5 * (np.log(np.maximum(depth, 1e-3) / by_size) / SIZE_SPREAD) ** 2) + 0.003


def depths_by_size(radii_px: Floats, depths: Floats) -> Floats | None:
    """Estimate the (N,) depths at which a photo's fruit would be of the usual size.

    The usual size is the median of those whose `depths` are not NaN. Gives None if too few are.
    """
    known = np.isfinite(depths)
    return np.median(radii_px[known] * depths[known]) / radii_px if known.sum() >= 10 else None


def likelihood_in_canopy(orchard: Orchard, points: Floats) -> Floats:
    """Score (N, 3) world points: near 1 within a canopy, and near 0 in the open."""
    distances, trees = orchard.index.query(points[:, :2])
    level = (points[:, 2] - orchard.ground_m[trees]) / orchard.height_m[trees]
    within_radius = ndtr((1.4 - distances / orchard.radius_m[trees]) / 0.2)
    below_top = ndtr((1.3 - level) / 0.1)
    return within_radius * below_top + 0.01


def hits_of_points(orchard: Orchard, points: Floats) -> Hits:
    """Find the trees of (N, 3) triangulated points, by their distance from the trunks."""
    distances, trees = orchard.index.query(points[:, :2], range(1, min(3, len(orchard)) + 1))
    radii = distances / orchard.radius_m[trees]
    probability = np.exp(-0.5 * (radii**2 - radii[:, :1] ** 2) / MINGLING**2)
    probability /= probability.sum(axis=1, keepdims=True)
    same_row = orchard.row_of[trees] == orchard.row_of[trees[:, :1]]
    hit = radii[:, 0] < WIDEST_MISS
    return Hits(
        tree=np.where(hit, trees[:, 0], -1),
        point=points,
        confidence=probability[:, 0] * ndtr((1.6 - radii[:, 0]) / 0.2),
        row_confidence=(probability * same_row).sum(axis=1) * hit,
    )


def _candidate_trees(orchard: Orchard, origin: Floats, rays: Floats) -> Indices:
    """List the (N, K) trees, sorted and with repeats, near each ray's path among the canopies."""
    horizontal = np.maximum(np.linalg.norm(rays[:, :2], axis=1), 1e-9)
    fall = np.maximum(-rays[:, 2], 1e-9)
    terrain = orchard.terrain
    height = terrain.reach(origin, rays) * fall
    height = np.where(np.isfinite(height), height, origin[2] - terrain.height(origin[None, :2]))
    above_top = np.maximum(height - orchard.tallest_m, 0)
    first = np.minimum(above_top / fall, LONGEST_RAY_M / horizontal)
    last = np.minimum(
        np.maximum(height, 0) / fall, first + MOST_SAMPLES * SAMPLE_STEP_M / horizontal
    )
    longest = ((last - first) * horizontal).max(initial=0)
    shares = np.linspace(0.08, 0.92, int(np.clip(longest / SAMPLE_STEP_M + 1, 2, MOST_SAMPLES)))
    steps = first[:, None] + shares * (last - first)[:, None]
    samples = origin[:2] + steps[..., None] * rays[:, None, :2]
    trees = orchard.index.query(samples, range(1, min(2, len(orchard)) + 1))[1]
    return np.sort(trees.reshape(len(rays), trees.shape[1] * trees.shape[2]), axis=1)
