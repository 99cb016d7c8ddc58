"""Put one photo's fruit on the trees of a map."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import erf

from ripemap_atlas.counting.canopy_patches import SHOWN, view_trees
from ripemap_atlas.geometry.arrays import Floats, Indices
from ripemap_atlas.geometry.camera import Camera
from ripemap_atlas.geometry.resolution import fruit_width_px
from ripemap_atlas.orchard.canopy import Hits, cast, centres_and_axes, depths_by_size, hits_at
from ripemap_atlas.orchard.map_matching import Matches
from ripemap_atlas.orchard.trees import Orchard
from ripemap_atlas.records import Correction
from ripemap_schemas.fruit_scale import FRUIT_LEVEL_M, SMALLEST_FRUIT_PX

# A photo that resolves fruit is used a little beyond the limit, to finish the trees that it shows.
EDGE_FRUIT_PX = 0.9 * SMALLEST_FRUIT_PX
LOW_CAMERA_REACH_M = 8.0


class TreeViews(NamedTuple):
    trees: Indices
    views: list[Floats | None]
    """None for a tree in view whose fruit the photo cannot show."""
    points: list[Floats]
    """Each tree's detections, in the layout of `distinct`."""
    confidence: Floats
    """That what the photo shows there is this tree."""
    row_confidence: Floats


def match_fruit(
    orchard: Orchard, view: "Viewpoint", fruit: Floats, depths: Floats
) -> tuple[Floats, Matches]:
    """The fruit's points and matches.

    Without a depth, a fruit lies where its ray meets a canopy.
    """
    camera, known = view.camera, np.isfinite(depths)
    pixels, by_size = fruit[:, :2], depths_by_size(fruit[:, 2], depths)
    rays = camera.rays(pixels)
    hits = Hits(np.empty(len(rays), np.intp), np.empty_like(rays), *np.empty((2, len(rays))))
    for chosen, found in (
        (known, hits_at(orchard, camera.position + depths[known, None] * rays[known])),
        (
            ~known,
            cast(
                orchard, camera.position, rays[~known], None if by_size is None else by_size[~known]
            ),
        ),
    ):
        for whole, part in zip(hits, found, strict=True):
            whole[chosen] = part
    adrift = np.isnan(hits.point[:, 0])
    hits.point[adrift] = camera.on_ground(pixels[adrift], FRUIT_LEVEL_M)
    tree_confidence, row_confidence = view.confidence_at(orchard, hits.point)
    return hits.point, Matches(
        hits.tree, hits.confidence * tree_confidence, hits.row_confidence * row_confidence
    )


class Viewpoint(NamedTuple):
    """A camera, and the correction that it already includes."""

    camera: Camera
    correction: Correction | None

    def confidence_at(self, orchard: Orchard, points: Floats) -> tuple[Floats, Floats]:
        """The chances that the pose's error at some points is under half a tree, and half a row."""

        def within(spacing_m: float, sure: float | None) -> Floats:
            camera = self.camera if sure is None else replace(self.camera, sigma_m=0)
            sigma = np.nan_to_num(camera.sigma_at(points, on_ground=False), nan=np.inf)
            return erf(spacing_m / 2 / sigma / np.sqrt(2)) * (1 if sure is None else sure)

        tree_confidence, row_confidence = (
            (self.correction.tree_confidence, self.correction.row_confidence)
            if self.correction
            else (None, None)
        )
        row = within(orchard.row_spacing_m, row_confidence)
        return within(orchard.tree_spacing_m, tree_confidence) * (
            row if tree_confidence is None else 1
        ), row


def trees_in_view(orchard: Orchard, camera: Camera) -> Indices:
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
    ripe: np.ndarray,
    measured: np.ndarray,
) -> TreeViews:
    """`fruit_mm` is None if the photo was not searched for fruit; the rest describe its fruit."""
    camera = viewpoint.camera
    trees = trees_in_view(orchard, camera)
    centres = centres_and_axes(orchard, trees)[0]
    depth = np.maximum((centres - camera.position) @ camera.rotation[:, 2], 0.1)
    fine = fruit_width_px(camera, depth, fruit_mm or 0) >= EDGE_FRUIT_PX
    found = iter(view_trees(orchard, trees[fine], camera, points, tree_of, ripe))
    views = [next(found) if is_fine else None for is_fine in fine]
    kept = np.array([view is None or view[SHOWN].any() for view in views], bool)
    views = [view for view, keep in zip(views, kept, strict=True) if keep]
    rays = (points - camera.position) / np.linalg.norm(points - camera.position, axis=1)[:, None]
    rows = np.column_stack([points - centres_and_axes(orchard, tree_of)[0], rays, measured])
    own = [rows[tree_of == tree] for tree in trees[kept].tolist()]
    return TreeViews(trees[kept], views, own, *viewpoint.confidence_at(orchard, centres[kept]))
