"""What one photo shows of each tree, and what all its views say together.

A canopy has six patches: a low, a middle and a high one on each side of the row. Views of one
patch are averaged, and patches are added, so a second look never raises the count but the other
side of the row does.
"""

from typing import NamedTuple

import numpy as np

from ripemap_atlas.geometry.arrays import Flags, Floats, Indices, to_the_right
from ripemap_atlas.geometry.camera import Camera
from ripemap_atlas.orchard.canopy import cast, centres_and_axes
from ripemap_atlas.orchard.trees import Orchard

PATCHES, BANDS = 6, 3
# The rows of a view: how squarely each patch faces the camera, how much of that is in plain
# view, and the fruit and the ripe fruit counted on it.
FACING, SHOWN, FRUIT, RIPE = range(4)
VIEW_SHAPE = (4, PATCHES)
LEAST_SHOWN_SHARE = 0.35
LEAST_FACING = 0.08
# Where fruit shows, as a share of the canopy's radius.
SURFACE = 0.85
LEAST_COVERAGE = 0.4
SIDE_FACING = 0.2

_LEVELS = np.array([-0.83, -0.5, -0.17, 0.17, 0.5, 0.83])
_TURNS = np.radians([[-67, -22, 22, 67], [113, 158, 202, 247]])
_RINGS = np.sqrt(1 - _LEVELS**2)[:, None] * np.exp(1j * _TURNS)[:, None]
# Points of equal area on a unit sphere, patch by patch: across the row, along it, and up.
_SPOTS = np.stack(
    [_RINGS.real, _RINGS.imag, np.broadcast_to(_LEVELS[:, None], _RINGS.shape)], -1
).reshape(-1, 3)


def view_trees(
    orchard: Orchard, trees: Indices, camera: Camera, fruit: Floats, tree_of: Indices, ripe: Flags
) -> Floats:
    """A view for each of `trees`, which are sorted. The last three describe the photo's fruit."""
    centres, axes = centres_and_axes(orchard, trees)
    along, across = orchard.along[trees, None], to_the_right(orchard.along[trees, None])
    level = _SPOTS[:, :1] * across + _SPOTS[:, 1:2] * along
    unit = np.dstack([level, np.broadcast_to(_SPOTS[:, 2], level.shape[:2])])
    points = centres[:, None] + SURFACE * unit * axes[:, None]
    normals, rays = unit / axes[:, None], points - camera.position
    facing = (
        -(normals * rays).sum(axis=2)
        / np.linalg.norm(normals, axis=2)
        / np.linalg.norm(rays, axis=2)
    )
    facing = np.maximum(facing, 0)
    shown = (facing > 0) & camera.shows(points.reshape(-1, 3)).reshape(facing.shape)
    shown[shown] = cast(orchard, camera.position, rays[shown]).tree == trees[np.nonzero(shown)[0]]
    views = np.zeros((len(trees), *VIEW_SHAPE))
    for row, values in ((FACING, facing), (SHOWN, facing * shown)):
        views[:, row] = values.reshape(len(trees), PATCHES, len(_SPOTS) // PATCHES).mean(axis=2)

    own = np.isin(tree_of, trees)
    slot = np.searchsorted(trees, tree_of[own])
    # A fruit belongs to the patch through which it was seen, however deep it hangs.
    offset = (fruit[own] - centres[slot]) / axes[slot]
    heading = (fruit[own] - camera.position) / axes[slot]
    heading /= np.linalg.norm(heading, axis=1, keepdims=True)
    offset -= (offset * heading).sum(axis=1, keepdims=True) * heading
    offset -= np.sqrt(np.maximum(SURFACE**2 - (offset**2).sum(axis=1, keepdims=True), 0)) * heading
    side = (offset[:, :2] * across[slot, 0]).sum(axis=1) < 0
    patch = BANDS * side + np.digitize(offset[:, 2], (-0.3, 0.3))
    np.add.at(views[:, FRUIT], (slot, patch), 1)
    np.add.at(views[:, RIPE], (slot, patch), ripe[own])
    return views


class Count(NamedTuple):
    fruit: float
    """On the sides that were photographed."""
    ripe_share: float | None
    sides: int


def combine(views: Floats) -> Count | None:
    """(N, 4, 6) views of one tree. None if too little of it was in view."""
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
    return Count(
        float(fruit / coverage), float(ripe / fruit) if fruit else None, int(sides.sum()) or 2
    )
