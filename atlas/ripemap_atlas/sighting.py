"""Put one photo's fruit on the trees of a map."""

from typing import NamedTuple

import numpy as np
from scipy.special import erf

from ripemap_atlas.arrays import Floats, Indices
from ripemap_atlas.camera import Camera
from ripemap_atlas.canopy import cast, centres_and_axes
from ripemap_atlas.matching import Matches
from ripemap_atlas.orchard import Orchard
from ripemap_atlas.resolution import FRUIT_LEVEL_M, SMALLEST_FRUIT_PX, fruit_width_px
from ripemap_atlas.views import SHOWN, view_trees

# A photo that resolves fruit is used a little beyond the limit, to finish the trees that it shows.
EDGE_FRUIT_PX = 0.9 * SMALLEST_FRUIT_PX
LOW_CAMERA_REACH_M = 8.0


class TreeViews(NamedTuple):
    trees: Indices
    views: list[Floats | None]
    """None for a tree in view whose fruit the photo cannot show."""
    confidence: Floats
    """That what the photo shows there is this tree."""
    row_confidence: Floats


def locate_fruit(orchard: Orchard, camera: Camera, pixels: Floats) -> tuple[Floats, Matches]:
    """The fruit's points and matches. Fruit on no canopy lies where fruit usually hangs."""
    hits = cast(orchard, camera.position, camera.rays(pixels))
    points = np.where(hits.tree[:, None] >= 0, hits.point, camera.on_ground(pixels, FRUIT_LEVEL_M))
    tree_sure, row_sure = pose_confidence(orchard, camera, points)
    return points, Matches(hits.tree, hits.confidence * tree_sure, hits.row_confidence * row_sure)


def pose_confidence(orchard: Orchard, camera: Camera, points: Floats) -> tuple[Floats, Floats]:
    """The chances that the pose's error at some points is under half a tree, and half a row."""
    sigma = np.nan_to_num(camera.sigma_at(points, on_ground=False), nan=np.inf) * np.sqrt(2)
    row = erf(orchard.row_spacing_m / 2 / sigma)
    return row * erf(orchard.spacing_m / 2 / sigma), row


def trees_in_view(orchard: Orchard, camera: Camera) -> Indices:
    if camera.position[2] < 1.5 * orchard.tallest_m:
        trees = np.array(
            orchard.index.query_ball_point(
                camera.position[:2], LOW_CAMERA_REACH_M, return_sorted=True
            ),
            np.intp,
        )
        pixels = camera.project(centres_and_axes(orchard, trees)[0])
        beside = trees[((pixels >= 0) & (pixels <= camera.size)).all(axis=1)]
        return np.union1d(beside, orchard.trees_within(camera.footprint()[:, :2]))
    return orchard.trees_within(
        np.concatenate([camera.footprint(z) for z in (0, orchard.tallest_m)])[:, :2]
    )


def sight_trees(
    orchard: Orchard,
    camera: Camera,
    fruit_mm: float | None,
    points: Floats,
    tree_of: Indices,
    ripe: np.ndarray,
) -> TreeViews:
    """`fruit_mm` is None if the photo was not searched for fruit; the rest describe its fruit."""
    trees = trees_in_view(orchard, camera)
    centres = centres_and_axes(orchard, trees)[0]
    depth = np.maximum((centres - camera.position) @ camera.rotation[:, 2], 0.1)
    fine = fruit_width_px(camera, depth, fruit_mm or 0) >= EDGE_FRUIT_PX
    found = iter(view_trees(orchard, trees[fine], camera, points, tree_of, ripe))
    views = [next(found) if is_fine else None for is_fine in fine]
    kept = np.array([view is None or view[SHOWN].any() for view in views], bool)
    views = [view for view, keep in zip(views, kept, strict=True) if keep]
    return TreeViews(trees[kept], views, *pose_confidence(orchard, camera, centres[kept]))
