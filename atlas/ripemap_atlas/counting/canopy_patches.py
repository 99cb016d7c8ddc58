"""Count a tree's fruit by patches of its canopy, which needs no depths.

A canopy has six patches: a low, a middle and a high one on each side of the row. Views of one patch
are averaged, and patches are added, so a second photo never raises the count but the other side of
the row does. The thresholds are judgements.
"""

from typing import NamedTuple

import numpy as np

from ripemap_atlas.geometry.arrays import Flags, Floats, Indices, to_the_right
from ripemap_atlas.geometry.camera import Camera
from ripemap_atlas.orchard.canopy import Canopies, cast_rays

PATCHES, BANDS = 6, 3
# The rows of a view: how squarely each patch faces the camera, how much of that is in plain
# view, and the fruit and the ripe fruit counted on it.
FACING, SHOWN, FRUIT, RIPE = range(4)
VIEW_SHAPE = (4, PATCHES)
# A view of a patch counts only if this share of it is in plain view, and it faces the camera.
LEAST_SHOWN_SHARE = 0.35
LEAST_FACING = 0.08
# Where fruit shows, as a share of the canopy's radius.
SURFACE = 0.85
# The share of the canopy that faced a camera which must have been seen, for a count.
LEAST_COVERAGE = 0.4
SIDE_FACING = 0.2

_LEVELS = np.array([-0.83, -0.5, -0.17, 0.17, 0.5, 0.83])
_AZIMUTHS = np.radians([[-67, -22, 22, 67], [113, 158, 202, 247]])
_RINGS = np.sqrt(1 - _LEVELS**2)[:, None] * np.exp(1j * _AZIMUTHS)[:, None]
# Points of equal area on a unit sphere, patch by patch: across the row, along it, and up.
_SAMPLES = np.stack(
    [_RINGS.real, _RINGS.imag, np.broadcast_to(_LEVELS[:, None], _RINGS.shape)], -1
).reshape(-1, 3)


def patch_views(
    canopies: Canopies, trees: Indices, camera: Camera, fruit: Floats, tree_of: Indices, ripe: Flags
) -> Floats:
    """Measure what one photo shows of each patch of (T,) sorted trees, as (T, 4, 6) views.

    The photo's fruit is given by its (N, 3) world points, its (N,) trees and whether each is ripe.
    """
    orchard, (centres, axes) = canopies.orchard, canopies.centres_and_axes(trees)
    along, across = orchard.along[trees, None], to_the_right(orchard.along[trees, None])
    level = _SAMPLES[:, :1] * across + _SAMPLES[:, 1:2] * along
    unit = np.dstack([level, np.broadcast_to(_SAMPLES[:, 2], level.shape[:2])])
    points = centres[:, None] + SURFACE * unit * axes[:, None]
    normals, rays = unit / axes[:, None], points - camera.position
    towards_camera = -(normals * rays).sum(axis=2)
    cosines = towards_camera / np.linalg.norm(normals, axis=2) / np.linalg.norm(rays, axis=2)
    facing = np.maximum(cosines, 0)
    shown = (facing > 0) & camera.shows(points.reshape(-1, 3)).reshape(facing.shape)
    first_hit = cast_rays(canopies, camera.position, rays[shown]).tree
    shown[shown] = first_hit == trees[np.nonzero(shown)[0]]
    views = np.zeros((len(trees), *VIEW_SHAPE))
    for row, values in ((FACING, facing), (SHOWN, facing * shown)):
        views[:, row] = values.reshape(len(trees), PATCHES, len(_SAMPLES) // PATCHES).mean(axis=2)

    on_these = np.isin(tree_of, trees)
    view_of = np.searchsorted(trees, tree_of[on_these])
    # A fruit belongs to the patch through which it was seen, however deep it hangs.
    offset = (fruit[on_these] - centres[view_of]) / axes[view_of]
    direction = (fruit[on_these] - camera.position) / axes[view_of]
    direction /= np.linalg.norm(direction, axis=1, keepdims=True)
    offset -= (offset * direction).sum(axis=1, keepdims=True) * direction
    to_surface = np.sqrt(np.maximum(SURFACE**2 - (offset**2).sum(axis=1, keepdims=True), 0))
    offset -= to_surface * direction
    side = (offset[:, :2] * across[view_of, 0]).sum(axis=1) < 0
    patch = BANDS * side + np.digitize(offset[:, 2], (-0.3, 0.3))
    np.add.at(views[:, FRUIT], (view_of, patch), 1)
    np.add.at(views[:, RIPE], (view_of, patch), ripe[on_these])
    return views


class PatchCount(NamedTuple):
    """A tree's fruit, as counted by patches."""

    fruit: float
    """On the sides that were photographed."""
    ripe_share: float | None
    sides: int
    """How many sides of the row the count covers. A view from above covers both."""
    coverage: float
    """The share of those sides that was in plain view."""


def count_by_patches(views: Floats) -> PatchCount | None:
    """Combine (N, 4, 6) views of one tree into a count; None if too little of it was in view."""
    facing, shown = views[:, FACING], views[:, SHOWN]
    share = shown / np.maximum(facing, 1e-9)
    weight = np.where((share >= LEAST_SHOWN_SHARE) & (facing >= LEAST_FACING), shown**2, 0)
    seen, expected = weight.any(axis=0), facing.max(axis=0)
    expected = np.where(expected >= LEAST_FACING, expected, 0)
    coverage = expected[seen].sum() / max(expected.sum(), 1e-9)
    if coverage < LEAST_COVERAGE:
        return None
    exposure = (weight * share).sum(axis=0)[seen]
    fruit, ripe = (
        ((weight * views[:, row]).sum(axis=0)[seen] / exposure).sum() for row in (FRUIT, RIPE)
    )
    sides = (expected * seen).reshape(2, BANDS)[:, :2].max(axis=1) >= SIDE_FACING
    ripe_share = float(ripe / fruit) if fruit else None
    return PatchCount(float(fruit / coverage), ripe_share, int(sides.sum()) or 2, float(coverage))
