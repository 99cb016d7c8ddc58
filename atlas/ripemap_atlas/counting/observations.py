"""Work out what one photo shows of each tree: which trees are in view, and their fruit."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import erf

from ripemap_atlas.counting.canopy_patches import SHOWN, patch_views
from ripemap_atlas.geometry.arrays import Flags, Floats, Indices
from ripemap_atlas.geometry.camera import Camera
from ripemap_atlas.geometry.resolution import fruit_width_px
from ripemap_atlas.orchard.canopy import (
    Hits,
    cast_rays,
    centres_and_axes,
    depths_by_size,
    hits_of_points,
)
from ripemap_atlas.orchard.map_matching import Matches
from ripemap_atlas.orchard.trees import Orchard
from ripemap_atlas.records import Correction
from ripemap_schemas.fruit_scale import SMALLEST_FRUIT_PX

# A photo that resolves fruit is used a little beyond the limit, to finish the trees that it shows.
EDGE_FRUIT_PX = 0.9 * SMALLEST_FRUIT_PX
# How far a camera among the trees is taken to see those beside it. A judgement.
LOW_CAMERA_REACH_M = 8.0


class TreeObservations(NamedTuple):
    """One photo's observations of the trees in view. Each field has an item for each tree."""

    trees: Indices
    views: list[Floats | None]
    """(4, 6) each, as in `canopy_patches`; None if the photo cannot show the tree's fruit."""
    points: list[Floats]
    """Each tree's detections, as (N, 7) in the layout of `tracks`."""
    confidence: Floats
    """The probability that what the photo shows there is this tree."""
    row_confidence: Floats


class Viewpoint(NamedTuple):
    """A camera, and the correction that it already includes."""

    camera: Camera
    correction: Correction | None

    def confidence_at(self, orchard: Orchard, points: Floats) -> tuple[Floats, Floats]:
        """Give the probabilities that the pose puts (N, 3) points on the right tree, and row."""

        def within_half(spacing_m: float, registered: float | None) -> Floats:
            # Registration's confidence already covers the error of position.
            camera = self.camera if registered is None else replace(self.camera, sigma_m=0)
            sigma = np.nan_to_num(camera.sigma_at(points, on_ground=False), nan=np.inf)
            probability = erf(spacing_m / 2 / sigma / np.sqrt(2))
            return probability * (1 if registered is None else registered)

        registered_tree = self.correction.tree_confidence if self.correction else None
        registered_row = self.correction.row_confidence if self.correction else None
        row = within_half(orchard.row_spacing_m, registered_row)
        tree = within_half(orchard.tree_spacing_m, registered_tree)
        return (tree * row if registered_tree is None else tree), row


def match_fruit(
    orchard: Orchard, viewpoint: Viewpoint, fruit: Floats, depths: Floats
) -> tuple[Floats, Matches]:
    """Find the (N, 3) world point and the tree of each of a photo's (N, 5) fruit.

    `depths` are in metres. Where one is NaN, the fruit lies where its ray meets a canopy, or else
    at the height where fruit usually hangs.
    """
    camera, known = viewpoint.camera, np.isfinite(depths)
    pixels, by_size = fruit[:, :2], depths_by_size(fruit[:, 2], depths)
    rays = camera.rays(pixels)
    triangulated = hits_of_points(orchard, camera.position + depths[known, None] * rays[known])
    ray_cast = cast_rays(
        orchard, camera.position, rays[~known], None if by_size is None else by_size[~known]
    )
    hits = Hits(np.empty(len(rays), np.intp), np.empty_like(rays), *np.empty((2, len(rays))))
    for chosen, found in ((known, triangulated), (~known, ray_cast)):
        for whole, part in zip(hits, found, strict=True):
            whole[chosen] = part
    missed = np.isnan(hits.point[:, 0])
    hits.point[missed] = camera.at_fruit_level(pixels[missed])
    tree_confidence, row_confidence = viewpoint.confidence_at(orchard, hits.point)
    return hits.point, Matches(
        hits.tree, hits.confidence * tree_confidence, hits.row_confidence * row_confidence
    )


def trees_in_view(orchard: Orchard, camera: Camera) -> Indices:
    """List, sorted, the trees in a camera's footprint, and those that a low camera faces."""
    if camera.height_m < 1.5 * orchard.tallest_m:
        trees = np.array(
            orchard.index.query_ball_point(
                camera.position[:2], LOW_CAMERA_REACH_M, return_sorted=True
            ),
            np.intp,
        )
        beside = trees[camera.shows(centres_and_axes(orchard, trees)[0])]
        return np.union1d(beside, orchard.trees_within(camera.footprint()[:, :2]))
    return orchard.trees_within(
        np.concatenate([camera.footprint(z) for z in (0, orchard.tallest_m)])[:, :2]
    )


def observe_trees(
    orchard: Orchard,
    viewpoint: Viewpoint,
    fruit_mm: float | None,
    points: Floats,
    tree_of: Indices,
    ripe: Flags,
    triangulated: Flags,
) -> TreeObservations:
    """Make one photo's observation of each tree in view.

    `fruit_mm` is None if the photo was not searched for fruit. Its fruit is given by (N, 3) world
    points, and (N,) each of trees, whether it is ripe, and whether its depth was triangulated.
    """
    camera = viewpoint.camera
    trees = trees_in_view(orchard, camera)
    centres = centres_and_axes(orchard, trees)[0]
    depth = np.maximum((centres - camera.position) @ camera.rotation[:, 2], 0.1)
    resolved = fruit_width_px(camera, depth, fruit_mm or 0) >= EDGE_FRUIT_PX
    found = iter(patch_views(orchard, trees[resolved], camera, points, tree_of, ripe))
    views = [next(found) if is_resolved else None for is_resolved in resolved]
    kept = np.array([view is None or view[SHOWN].any() for view in views], bool)
    views = [view for view, keep in zip(views, kept, strict=True) if keep]
    rays = (points - camera.position) / np.linalg.norm(points - camera.position, axis=1)[:, None]
    detections = np.column_stack(
        [points - centres_and_axes(orchard, tree_of)[0], rays, triangulated]
    )
    by_tree = [detections[tree_of == tree] for tree in trees[kept].tolist()]
    return TreeObservations(
        trees[kept], views, by_tree, *viewpoint.confidence_at(orchard, centres[kept])
    )
