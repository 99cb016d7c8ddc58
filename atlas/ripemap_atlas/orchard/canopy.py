"""Where rays meet canopies, each taken as an upright spheroid with a soft edge."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ripemap_atlas.geometry.arrays import Floats, Indices
from ripemap_atlas.orchard.trees import Orchard

CLEAR_TRUNK_SHARE = 0.1
# No tree is just the spheroid: its edge lies this many radii either side of it.
EDGE_SOFTNESS = 0.12
# How far, in radii, the fruit of neighbouring trees mingles.
MINGLING = 0.3
OPACITY = 0.96
SIZE_SPREAD = 0.15
# A ray further than this from every canopy, in radii, shows something else.
WIDEST_MISS = 2.2
SAMPLE_STEP_M = 1.2
MOST_SAMPLES = 12
LONGEST_RAY_M = 150.0


class Hits(NamedTuple):
    tree: Indices
    """-1 for a ray that meets none."""
    point: Floats
    confidence: Floats
    """The chance that it is this tree, if the ray is true."""
    row_confidence: Floats


def centres_and_axes(orchard: Orchard, trees: Indices) -> tuple[Floats, Floats]:
    """The spheroids' middles and half-axes, each of shape (..., 3)."""
    half = orchard.height_m[trees] * (1 - CLEAR_TRUNK_SHARE) / 2
    level = orchard.ground_m[trees] + orchard.height_m[trees] - half
    radius = orchard.radius_m[trees]
    return np.concatenate([orchard.xy[trees], level[..., None]], -1), np.stack(
        [radius, radius, half], -1
    )


def cast(orchard: Orchard, origin: Floats, rays: Floats, by_size: Floats | None = None) -> Hits:
    """What each of (N, 3) rays from one point most likely shows. A near tree hides a far one.

    `by_size` is how far along each ray its fruit would be if it were of the usual size.
    """
    trees = _candidates(orchard, origin, rays)
    centres, axes = centres_and_axes(orchard, trees)
    start, heading = (origin - centres) / axes, rays[:, None] / axes
    speed = np.einsum("nkc,nkc->nk", heading, heading)
    nearest = -np.einsum("nkc,nkc->nk", start, heading) / speed
    miss = np.sqrt(np.maximum(np.einsum("nkc,nkc->nk", start, start) - nearest**2 * speed, 0))
    entry = nearest - np.sqrt(np.maximum(0.8 - miss**2, 0) / speed)
    miss[:, 1:][trees[:, 1:] == trees[:, :-1]] = np.inf
    miss[entry <= 0] = np.inf
    order = np.argsort(entry, axis=1, kind="stable")
    trees, miss, entry = (np.take_along_axis(values, order, 1) for values in (trees, miss, entry))
    stopped = OPACITY * ndtr((0.92 - miss) / EDGE_SOFTNESS)
    chance = stopped * np.cumprod(1 - stopped, axis=1) / (1 - stopped)
    if by_size is not None:
        chance *= size_likelihood(entry.astype(float), by_size[:, None])
    chance /= chance.sum(axis=1, keepdims=True) + 1e-300
    best = np.arange(len(rays)), chance.argmax(axis=1)
    hit = miss[best] < WIDEST_MISS
    same_row = orchard.row_of[trees] == orchard.row_of[trees[best], None]
    # Well outside every canopy, even the nearest one is only a guess.
    plausible = hit * ndtr((1.5 - miss[best]) / 0.2)
    return Hits(
        tree=np.where(hit, trees[best], -1),
        point=np.where(hit[:, None], origin + entry[best][:, None] * rays, np.nan),
        confidence=chance[best] * plausible,
        row_confidence=(chance * same_row).sum(axis=1) * hit,
    )


def size_likelihood(depth: Floats, by_size: Floats) -> Floats:
    return np.exp(-0.5 * (np.log(np.maximum(depth, 1e-3) / by_size) / SIZE_SPREAD) ** 2) + 0.003


def depths_by_size(radii_px: Floats, depths: Floats) -> Floats | None:
    """The usual size is that of the fruit whose depth is known; None if too few are."""
    known = np.isfinite(depths)
    return np.median(radii_px[known] * depths[known]) / radii_px if known.sum() >= 10 else None


def likelihood_in_canopy(orchard: Orchard, points: Floats) -> Floats:
    """Near 1 for a point within a canopy, and little for one in the open."""
    distances, trees = orchard.index.query(points[:, :2])
    level = (points[:, 2] - orchard.ground_m[trees]) / orchard.height_m[trees]
    return (
        ndtr((1.4 - distances / orchard.radius_m[trees]) / 0.2) * ndtr((1.3 - level) / 0.1) + 0.01
    )


def hits_at(orchard: Orchard, points: Floats) -> Hits:
    """The trees of (N, 3) points whose depth is known, by their distance from the trunks."""
    distances, trees = orchard.index.query(points[:, :2], range(1, min(3, len(orchard)) + 1))
    radii = distances / orchard.radius_m[trees]
    chance = np.exp(-0.5 * (radii**2 - radii[:, :1] ** 2) / MINGLING**2)
    chance /= chance.sum(axis=1, keepdims=True)
    same_row = orchard.row_of[trees] == orchard.row_of[trees[:, :1]]
    hit = radii[:, 0] < WIDEST_MISS
    return Hits(
        tree=np.where(hit, trees[:, 0], -1),
        point=points,
        confidence=chance[:, 0] * ndtr((1.6 - radii[:, 0]) / 0.2),
        row_confidence=(chance * same_row).sum(axis=1) * hit,
    )


def _candidates(orchard: Orchard, origin: Floats, rays: Floats) -> Indices:
    """For each ray, sorted, the trees nearest to its way down through the layer of canopies."""
    level_speed = np.maximum(np.linalg.norm(rays[:, :2], axis=1), 1e-9)
    fall = np.maximum(-rays[:, 2], 1e-9)
    terrain = orchard.terrain
    height = terrain.reach(origin, rays) * fall
    height = np.where(np.isfinite(height), height, origin[2] - terrain.height(origin[None, :2]))
    above_top = np.maximum(height - orchard.tallest_m, 0)
    first = np.minimum(above_top / fall, LONGEST_RAY_M / level_speed)
    last = np.minimum(
        np.maximum(height, 0) / fall, first + MOST_SAMPLES * SAMPLE_STEP_M / level_speed
    )
    longest = ((last - first) * level_speed).max(initial=0)
    shares = np.linspace(0.08, 0.92, int(np.clip(longest / SAMPLE_STEP_M + 1, 2, MOST_SAMPLES)))
    stops = first[:, None] + shares * (last - first)[:, None]
    places = origin[:2] + stops[..., None] * rays[:, None, :2]
    trees = orchard.index.query(places, range(1, min(2, len(orchard)) + 1))[1]
    return np.sort(trees.reshape(len(rays), trees.shape[1] * trees.shape[2]), axis=1)
