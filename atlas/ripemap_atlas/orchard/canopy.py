"""Find the canopies that rays meet, or that points lie in.

Each canopy is modelled as an upright spheroid with a soft edge. Its constants are judgements.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ripemap_atlas.geometry.arrays import Floats, Indices, to_the_right
from ripemap_atlas.geometry.terrain import Ground
from ripemap_atlas.orchard.trees import DEFAULT_HEIGHT_M, Orchard

# The share of a tree's height that is below its canopy.
CLEAR_TRUNK_SHARE = 0.1
# The standard deviation of a real canopy's edge about the spheroid, in radii.
EDGE_SOFTNESS = 0.12
# How far, in radii, the fruit of neighbouring trees mingles.
MINGLING = 0.3
# The probability that a ray through the middle of a canopy stops there.
OPACITY = 0.96
# A trellis reaches this share of the way to the next row, and at most this far.
TRELLIS_SHARE, WIDEST_TRELLIS_M = 0.3, 1.5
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


class Canopies(NamedTuple):
    """A map's trees as they stand on some ground, which need not be the map's own."""

    orchard: Orchard
    ground: Ground
    usual_height_m: float = DEFAULT_HEIGHT_M
    """That of a tree whose height is not in the map."""

    @property
    def tallest_m(self) -> float:
        return max(self.orchard.tallest_mapped_m, self.usual_height_m)

    def centres_and_axes(self, trees: Indices) -> tuple[Floats, Floats]:
        """Give the centres and semi-axes of some trees' canopies, each (..., 3) in metres."""
        orchard = self.orchard
        distinct, own = np.unique(trees, return_inverse=True)
        xy, radius = orchard.xy[distinct], orchard.radius_m[distinct]
        height = np.nan_to_num(orchard.mapped_height_m[distinct], nan=self.usual_height_m)
        half = height * (1 - CLEAR_TRUNK_SHARE) / 2
        centres = np.column_stack([xy, self.ground.height(xy) + height - half])
        return centres[own], np.column_stack([radius, radius, half])[own]


def cast_rays(canopies: Canopies, origin: Floats, rays: Floats) -> Hits:
    """Find the canopy that each of (N, 3) rays from one origin most likely meets first."""
    orchard, trees = canopies.orchard, _candidate_trees(canopies, origin, rays)
    centres, axes = canopies.centres_and_axes(trees)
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


def hits_of_points(orchard: Orchard, points: Floats, errors: Floats) -> Hits:
    """Give each of (N, 3) measured points to the nearest trunk.

    `errors` are (N, 3): each point's standard deviation, as a vector along its ray.
    """
    distances, trees = orchard.index.query(points[:, :2], [1, min(2, len(orchard))])
    tree, offsets = trees[:, 0], points[:, :2] - orchard.xy[trees[:, 0]]
    between = orchard.xy[trees[:, 1]] - orchard.xy[tree]
    gap = np.linalg.norm(between, axis=1) + 1e-9
    # How far the point is from being nearer to the second trunk.
    margin = np.where(gap > 1e-6, np.diff(distances**2)[:, 0] / (2 * gap), np.inf)
    radius = orchard.radius_m[tree]
    sigma = np.hypot(MINGLING * radius, (errors[:, :2] * between).sum(axis=1) / gap)

    along, right = orchard.along[tree], to_the_right(orchard.along[tree])
    across = np.abs((offsets * right).sum(axis=1))
    across_sigma = np.abs((errors[:, :2] * right).sum(axis=1)) + 1e-3
    in_row = ndtr((orchard.row_spacing_m / 2 - across) / across_sigma)
    # A trellis spreads a tree further across its row than along it.
    half_width = np.maximum(radius, min(TRELLIS_SHARE * orchard.row_spacing_m, WIDEST_TRELLIS_M))
    radii = np.hypot((offsets * along).sum(axis=1) / radius, across / half_width)
    hit = radii < WIDEST_MISS
    return Hits(
        tree=np.where(hit, tree, -1),
        point=points,
        confidence=np.minimum(ndtr(margin / sigma), in_row) * ndtr((1.8 - radii) / 0.2) * hit,
        row_confidence=in_row * hit,
    )


def _candidate_trees(canopies: Canopies, origin: Floats, rays: Floats) -> Indices:
    """List the (N, K) trees, sorted and with repeats, near each ray's path among the canopies."""
    horizontal = np.maximum(np.linalg.norm(rays[:, :2], axis=1), 1e-9)
    fall = np.maximum(-rays[:, 2], 1e-9)
    orchard, terrain = canopies.orchard, canopies.ground
    height = terrain.reach(origin, rays) * fall
    height = np.where(np.isfinite(height), height, origin[2] - terrain.height(origin[None, :2]))
    above_top = np.maximum(height - canopies.tallest_m, 0)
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
