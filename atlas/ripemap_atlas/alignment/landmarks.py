"""Turn a flight's tracks into landmarks: one for each fruit, with a place, a size and a colour."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import cKDTree

from ripemap_atlas.alignment.bundle_adjustment import Structure
from ripemap_atlas.alignment.depth_guesses import guess_depths
from ripemap_atlas.alignment.fruit_rays import Detections, observed
from ripemap_atlas.alignment.overlaps import Overlaps
from ripemap_atlas.alignment.tracks import Tracks
from ripemap_atlas.geometry.arrays import Flags, Floats, Indices
from ripemap_atlas.geometry.camera import Camera
from ripemap_atlas.geometry.fruit_height import DETECTED_PER_TRUE_RADIUS
from ripemap_common.cores import in_parallel

LANDMARK = np.dtype(
    [
        ("track", "<i4"),  # Its number within the flight; -1 for a detection that has none.
        ("offset", "<f4", 3),  # East, north and up from the corrected camera, in metres.
        ("above_m", "<f2"),  # Its height above the ground.
        ("sigma_m", "<f2"),
        ("diameter_mm", "<f2"),
        ("ripeness", "<f2"),
        ("found", "u1"),  # How many distinct photos detected it,
        ("views", "u1"),  # of those that had it in frame from the same side.
        ("is_first", "?"),  # This is the one detection for which it is counted.
        ("weight", "<f2"),  # How many fruit it stands for, allowing for those that were missed.
    ]
)
"""What is stored for each of a photo's detections: the landmark that its track gave.

One with no track is a landmark of its own, at a guessed depth. Where nothing gives a guess,
`offset` is NaN. Where the ground was not measured, `found` is 0 too.
"""
# Two tracks this close are one fruit, if no photo shows both. A judgement.
SPLIT_WITHIN_M = 0.09
# A view is from a fruit's side if the cosine between it and those that found it is above this.
SAME_SIDE = 0.5


def no_landmarks(count: int) -> np.ndarray:
    """Give the records of `count` detections that have no track."""
    records = np.zeros(count, LANDMARK)
    records["track"], records["offset"] = -1, np.nan
    return records


def split_tracks(tracks: Tracks, points: Floats, cameras: int) -> Indices:
    """Find the (K, 2) pairs of tracks that are one fruit, which wind or leaves have split."""
    if len(points) < 2:
        return np.empty((0, 2), np.intp)
    pairs = cKDTree(points).query_pairs(SPLIT_WITHIN_M, output_type="ndarray")
    seen_by = tracks.incidence(cameras)
    pairs = pairs[seen_by[pairs[:, 0]].multiply(seen_by[pairs[:, 1]]).sum(axis=1) == 0]
    pairs = pairs[np.argsort(np.linalg.norm(np.diff(points[pairs], axis=1)[:, 0], axis=1))]
    # A track joins only its nearest, or a chain could run through a cluster of fruit.
    first_use = np.full(len(points), len(pairs))
    np.minimum.at(first_use, pairs, np.arange(len(pairs))[:, None])
    return pairs[(first_use[pairs] == np.arange(len(pairs))[:, None]).all(axis=1)]


def landmarks_by_photo(
    cameras: Sequence[Camera],
    detections: Sequence[Detections],
    overlaps: Overlaps,
    tracks: Tracks,
    structure: Structure,
    above_m: Floats,
    is_measured: Flags,
) -> list[np.ndarray]:
    """Give, for each photo, the `LANDMARK` of each of its confident detections."""
    seen = observed(detections, tracks)
    is_confident = tracks.source < np.array([each.confident for each in detections])[tracks.camera]
    is_find = is_confident & overlaps.is_distinct[tracks.camera]
    arms = structure.points[tracks.track] - np.array([c.position for c in cameras])[tracks.camera]
    axes = np.array([c.rotation[:, 2] / c.lens.focal_x for c in cameras])[tracks.camera]
    diameters = 2000 * seen[:, 2] * (arms * axes).sum(axis=1) / DETECTED_PER_TRUE_RADIUS
    # The detector is surest where least of the fruit is hidden.
    weights = seen[:, 3] ** 2 * overlaps.is_distinct[tracks.camera]

    landmarks = np.zeros(len(tracks), LANDMARK)
    landmarks["track"], landmarks["above_m"] = np.arange(len(tracks)), above_m
    landmarks["sigma_m"] = np.minimum(structure.sigma_m, 100)
    landmarks["diameter_mm"] = np.clip(tracks.means(diameters, weights), 0, 10_000)
    landmarks["ripeness"] = tracks.means(seen[:, 4], weights)
    landmarks["found"] = np.minimum(tracks.sums(is_find), 255)
    sides = tracks.sums(_unit(arms) * is_find[:, None])
    finds = np.flatnonzero(is_find)
    is_first = np.zeros(len(is_find), bool)
    is_first[finds[np.unique(tracks.track[finds], return_index=True)[1]]] = True

    order = np.flatnonzero(is_confident)[np.argsort(tracks.camera[is_confident], kind="stable")]
    by_photo = np.split(order, np.searchsorted(tracks.camera[order], range(1, len(cameras))))
    viewers = [
        [camera, *(cameras[k] for k in views if len(detections[k].fruit))]
        for camera, views in zip(cameras, overlaps.views, strict=True)
    ]
    for n, own in enumerate(by_photo):
        if len(first := tracks.track[own[is_first[own]]]):
            views = _views(viewers[n], structure.points[first], _unit(sides[first]))
            landmarks["views"][first] = np.maximum(views, landmarks["found"][first])

    def of_photo(n: int) -> np.ndarray:
        own, (fruit, confident) = by_photo[n], detections[n]
        tracked = landmarks[tracks.track[own]]
        tracked["offset"], tracked["is_first"] = arms[own], is_first[own]
        records = no_landmarks(confident)
        records[tracks.source[own]] = tracked
        if is_measured[n]:
            _add_singles(records, fruit[:confident], viewers[n])
            records["is_first"] &= overlaps.is_distinct[n]
        return records

    return in_parallel(of_photo, range(len(cameras)))


def _add_singles(records: np.ndarray, fruit: Floats, viewers: Sequence[Camera]) -> None:
    """Fill in the records of those of the first viewer's (N, 5) fruit that have no track."""
    camera, is_single = viewers[0], records["track"] < 0
    depths = records["offset"].astype(float) @ camera.rotation[:, 2]
    guessed, sigma = guess_depths(camera, fruit, depths)
    singles = records[is_single]
    rays = camera.rays(fruit[is_single, :2])
    singles["offset"] = guessed[:, None] * rays
    arms = np.nan_to_num(guessed, nan=camera.range_m)[:, None] * rays
    singles["above_m"] = camera.terrain.above(camera.position + arms)
    singles["sigma_m"], singles["ripeness"] = np.minimum(sigma, 100), fruit[is_single, 4]
    singles["views"] = _views(viewers, camera.position + arms, _unit(arms))
    singles["found"], singles["is_first"] = 1, True
    records[is_single] = singles


def _views(cameras: Sequence[Camera], points: Floats, sides: Floats) -> Indices:
    """Count the cameras that have each of (N, 3) points in frame, looking along about `sides`."""
    arms = points - np.array([camera.position for camera in cameras])[:, None]
    local = arms @ np.array([camera.rotation for camera in cameras])
    half_views = np.array([camera.half_view for camera in cameras])[:, None]
    in_frame = (np.abs(local[..., :2]) < half_views * local[..., 2:]).all(axis=2)
    return (in_frame & ((_unit(arms) * sides).sum(axis=2) > SAME_SIDE)).sum(axis=0)


def _unit(vectors: Floats) -> Floats:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)
