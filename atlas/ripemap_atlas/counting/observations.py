"""Work out what one photo shows of each tree: which trees are in view, and their fruit.

The constants are judgements.
"""

import zlib

import numpy as np
from scipy.spatial import cKDTree
from scipy.special import expit

from ripemap_atlas.counting.canopy_patches import SHOWN, patch_views
from ripemap_atlas.counting.fruit_matching import MatchedFruit, is_fallen
from ripemap_atlas.counting.sightings import FRUIT_RECORD, Sighting
from ripemap_atlas.counting.viewpoint import Viewpoint
from ripemap_atlas.geometry.arrays import Floats, Indices
from ripemap_atlas.geometry.camera import Camera
from ripemap_atlas.geometry.resolution import fruit_width_px
from ripemap_atlas.orchard.canopy import Canopies
from ripemap_atlas.orchard.trees import Orchard
from ripemap_atlas.records import TreeViewColumns
from ripemap_schemas.examined import Prediction
from ripemap_schemas.fruit_scale import SMALLEST_FRUIT_PX

# A photo that resolves fruit is used a little beyond the limit, to finish the trees that it shows.
EDGE_FRUIT_PX = 0.9 * SMALLEST_FRUIT_PX
# How far a camera among the trees is taken to see those beside it.
LOW_CAMERA_REACH_M = 8.0
# The tags gave the search its scale if they are within this factor of the measured distance.
RIGHT_SCALE = 1.4
# A tree's sighting also holds its neighbours' fruit, this far from its trunk.
CONTEXT_M = 1.3
# The scale of the error in a fruit's ripeness.
RIPENESS_ERROR = 0.02


def trees_in_view(canopies: Canopies, camera: Camera) -> Indices:
    """List, sorted, the trees in a camera's footprint, and those that a low camera faces."""
    orchard = canopies.orchard
    if camera.height_m < 1.5 * canopies.tallest_m:
        near = orchard.index.query_ball_point(camera.position[:2], LOW_CAMERA_REACH_M)
        trees = np.array(near, np.intp)
        beside = trees[camera.shows(canopies.centres_and_axes(trees)[0])]
        return np.union1d(beside, orchard.trees_within(camera.footprint()[:, :2]))
    outlines = [camera.footprint(level_m) for level_m in (0, canopies.tallest_m)]
    return orchard.trees_within(np.concatenate(outlines)[:, :2])


def observe_trees(
    orchard: Orchard,
    viewpoint: Viewpoint,
    prediction: Prediction | None,
    matched: MatchedFruit,
    ripeness: Floats,
    ripe_at: Floats,
) -> TreeViewColumns:
    """Make one photo's view of each tree that it shows.

    `prediction` is None if the photo was not searched for fruit. `ripeness` is that of each of its
    fruit, and `ripe_at` is the level from which it is ripe on each of the map's trees.
    """
    camera, canopies, tree_of = viewpoint.camera, viewpoint.canopies(orchard), matched.hits.tree
    with_landmarks = tree_of[matched.landmarks["is_first"] & (tree_of >= 0)]
    trees = np.union1d(trees_in_view(canopies, camera), with_landmarks)
    centres = canopies.centres_and_axes(trees)[0]
    depth = np.maximum((centres - camera.position) @ camera.rotation[:, 2], 0.1)
    fruit_mm = prediction.fruit_mm if prediction else None
    resolved = fruit_width_px(camera, depth, fruit_mm or 0) >= EDGE_FRUIT_PX

    ripe = np.nan_to_num(expit((ripeness - ripe_at[tree_of]) / RIPENESS_ERROR))
    hangs_on = np.where(is_fallen(matched.landmarks), -1, tree_of)
    found = iter(patch_views(canopies, trees[resolved], camera, matched.points, hangs_on, ripe))
    views = [next(found) if is_resolved else None for is_resolved in resolved]
    kept = np.array([view is None or view[SHOWN].any() for view in views], bool)
    kept |= np.isin(trees, with_landmarks)
    trees, centres = trees[kept], centres[kept]

    measured, rays = viewpoint.measured, centres - camera.position
    photo = Sighting(
        group=zlib.crc32(measured.group.encode()) | 1 if measured else 0,
        is_distinct=not measured or measured.is_distinct,
        is_scale_known=_is_scale_known(viewpoint, prediction),
    )
    sightings = (
        photo._replace(east=east, north=north, fruit=fruit)
        for (east, north, _), fruit in zip(
            rays / np.linalg.norm(rays, axis=1, keepdims=True),
            _landmarks_around(orchard, trees, matched, ripe),
            strict=True,
        )
    )
    confidence, row_confidence = viewpoint.confidence_at(orchard, centres)
    return {
        "tree_id": orchard.trees.tree_id.to_numpy()[trees].tolist(),
        "view": [
            None if view is None else view.astype("<f4").tobytes()
            for view, keep in zip(views, kept, strict=True)
            if keep
        ],
        "points": [sighting.pack() for sighting in sightings],
        "confidence": confidence.tolist(),
        "row_confidence": row_confidence.tolist(),
        "doubt": [viewpoint.cause] * len(trees),
    }


def _is_scale_known(viewpoint: Viewpoint, prediction: Prediction | None) -> bool:
    """Say whether the picture, or the measured ground, confirms the size that was sought."""
    if prediction and prediction.found_px:
        return True
    if not (viewpoint.measured and prediction and prediction.fruit_px and prediction.fruit_mm):
        return False
    camera = viewpoint.camera
    width_px = fruit_width_px(camera, np.array(camera.range_m), prediction.fruit_mm)
    return bool(1 / RIGHT_SCALE < width_px / prediction.fruit_px < RIGHT_SCALE)


def _landmarks_around(
    orchard: Orchard, trees: Indices, matched: MatchedFruit, ripe: Floats
) -> list[np.ndarray]:
    """Give each tree the `FRUIT_RECORD` of each landmark near it that this photo counts."""
    first = np.flatnonzero(matched.landmarks["is_first"] & np.isfinite(matched.points[:, 0]))
    landmarks, xy, tree_of = (
        matched.landmarks[first],
        matched.points[first, :2],
        matched.hits.tree[first],
    )
    records = np.zeros(len(first), FRUIT_RECORD)
    records["place"][:, 2], records["ripe"] = landmarks["above_m"], ripe[first]
    records["ripeness"], records["weight"] = landmarks["ripeness"], landmarks["weight"]
    records["is_tracked"], records["is_fallen"] = landmarks["track"] >= 0, is_fallen(landmarks)
    own = np.maximum(matched.hits.confidence[first], 0.01)
    is_context = records["is_tracked"] & ~records["is_fallen"]
    around = []
    for tree, near in zip(
        trees.tolist(), cKDTree(xy).query_ball_point(orchard.xy[trees], CONTEXT_M), strict=True
    ):
        chosen = (is_own := tree_of == tree).copy()
        chosen[near] |= is_context[near]
        around.append(fruit := records[chosen])
        fruit["place"][:, :2], fruit["own"] = xy[chosen] - orchard.xy[tree], (own * is_own)[chosen]
    return around
