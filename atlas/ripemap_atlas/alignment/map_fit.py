"""Lay a flight's measured canopies on the map.

It prepares each photo's points for `registration`, and turns the shifts that come back into anchors
for the bundle adjustment. The constants are judgements; docs/accuracy.md gives the results.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ripemap_atlas.alignment.bundle_adjustment import Anchors
from ripemap_atlas.alignment.pose_prior import DRIFT_M
from ripemap_atlas.alignment.registration import (
    LEAST_GATHERING,
    CanopyPoints,
    Registration,
    apply_similarity,
    best_similarity,
    register,
)
from ripemap_atlas.geometry.arrays import Floats, Indices
from ripemap_atlas.geometry.camera import Camera
from ripemap_atlas.orchard.trees import Orchard
from ripemap_common.cores import in_parallel

# How far the error changes from one photo to the next: for each metre flown if they are tied, and
# in all if they are not.
TIED_DRIFT_PER_M, UNTIED_DRIFT_M = 0.015, 0.45
# If GPS fixes a group's rotation and scale more closely than this, no better ones are sought.
LEAST_SIMILARITY_SIGMA = 0.006
REGISTERED_SIGMA_M = 0.08
# Only this near the middle of a photo is used, which bounds the grid that it is scored on.
WIDEST_CANOPY_M = 30.0
# Only the near side of a tree shows, so its points lie this many radii short of the trunk.
NEAR_SIDE_RADII = 0.35
SEARCH_GRID = np.dstack(np.meshgrid(*[np.linspace(0.01, 0.99, 36)] * 2)).reshape(-1, 2)
SHARING_VIEWS = 6
FEWEST_TO_CENTRE = 150


class MeasuredPhoto(NamedTuple):
    """A photo's adjusted camera, and what else registration needs to know of it."""

    camera: Camera
    points: Floats
    """(N, 3): the triangulated fruit and foliage that it observes."""
    views: Indices
    """The photos that overlap it."""
    group: int
    take_off: int
    pinned: bool
    known_across: Floats | None


def fit_to_map(
    orchard: Orchard, photos: Sequence[MeasuredPhoto]
) -> tuple[list[Registration], Anchors]:
    """Register each photo to the map, and make an anchor of each that fits it."""
    sigma_m = float(np.median([photo.camera.sigma_m for photo in photos]))
    parts = in_parallel(lambda n: _canopy_points(photos, n, orchard), range(len(photos)))
    middles = np.array([middle for _, middle in parts])
    canopies, targets = [canopy for canopy, _ in parts], middles[:, :2].copy()
    group = np.array([photo.group for photo in photos])
    for members in (np.flatnonzero(group == n) for n in np.flatnonzero(np.bincount(group) > 1)):
        _rotate_and_scale(orchard, canopies, targets, members, sigma_m)
    found = register(orchard, canopies, targets, sigma_m)
    fits = np.flatnonzero([each.fits_map for each in found])
    for n in fits:
        targets[n] += found[n].shift + _rest_along_row(orchard, canopies[n].points + found[n].shift)
    return found, Anchors(
        fits, middles[fits], targets[fits], np.full(len(fits), REGISTERED_SIGMA_M)
    )


def _rest_along_row(orchard: Orchard, points: Floats) -> Floats:
    """Give the small shift along the rows that centres (N, 2) registered points on their trunks.

    Registration finds the right trees, but its grid and its smoothing leave some centimetres.
    """
    trees = orchard.index.query(points)[1]
    along = ((points - orchard.xy[trees]) * orchard.along[trees]).sum(axis=1)
    phase = np.exp(2j * np.pi * along / orchard.tree_spacing_m).mean()
    if len(points) < FEWEST_TO_CENTRE or phase.real < LEAST_GATHERING:
        return np.zeros(2)
    return -np.angle(phase) / (2 * np.pi) * orchard.tree_spacing_m * orchard.along[trees[0]]


def _rotate_and_scale(
    orchard: Orchard,
    canopies: list[CanopyPoints],
    middles: Floats,
    members: Indices,
    sigma_m: float,
) -> None:
    """Rotate and scale one group's canopies and (N, 2) middles, in place, to fit the map."""
    centre = middles[members].mean(axis=0)
    radius_m = np.linalg.norm(middles[members] - centre, axis=1).max()
    sigma = min(sigma_m, DRIFT_M) / max(radius_m, 5)
    if sigma < LEAST_SIMILARITY_SIGMA:
        return
    central = np.argsort(np.linalg.norm(middles[members] - centre, axis=1), kind="stable")
    sample = members[central[:24]]
    similarity = best_similarity(
        orchard, [canopies[n] for n in sample[:: 1 + len(sample) // 13]], sigma
    )
    middles[members] = apply_similarity(middles[members], similarity, centre)
    for n in members:
        points, searched = (apply_similarity(part, similarity, centre) for part in canopies[n][:2])
        canopies[n] = canopies[n]._replace(points=points, searched=searched)


def _canopy_points(
    photos: Sequence[MeasuredPhoto], n: int, orchard: Orchard
) -> tuple[CanopyPoints, Floats]:
    """Give photo `n`'s points as seen from above, and their (3,) centre."""
    photo, camera = photos[n], photos[n].camera
    reach_m = min(2 * camera.range_m, WIDEST_CANOPY_M)
    points = photo.points[np.linalg.norm(photo.points - camera.aim, axis=1) < reach_m]
    trunks = points + NEAR_SIDE_RADII * orchard.usual_radius_m * camera.rotation[:, 2]
    searched = camera.at_fruit_level(SEARCH_GRID * camera.size)
    searched = searched[np.linalg.norm(searched - camera.aim, axis=1) < reach_m]
    shared = np.zeros(len(searched), bool)
    for other in photo.views[:SHARING_VIEWS]:
        shared[~shared] = photos[other].camera.shows(searched[~shared])
    canopy = CanopyPoints(
        trunks[:, :2],
        searched[shared, :2],
        _drift_m(photos[max(n - 1, 0)], photo),
        photo.pinned,
        photo.known_across,
    )
    return canopy, points.mean(axis=0) if len(points) else camera.aim


def _drift_m(before: MeasuredPhoto, photo: MeasuredPhoto) -> float:
    """Say how far a photo's error may differ from that of the one before."""
    by_gps = 2 * photo.camera.sigma_m
    if before.group == photo.group:
        flown_m = float(np.linalg.norm(photo.camera.position - before.camera.position))
        return min(TIED_DRIFT_PER_M * flown_m, by_gps, UNTIED_DRIFT_M)
    drift_m = min(by_gps, UNTIED_DRIFT_M) if before.take_off == photo.take_off else by_gps
    # An error of heading moves the two sides of a row in opposite directions.
    first, second = (each.camera.aim - each.camera.position for each in (before, photo))
    turned_m = np.radians(photo.camera.sigma_deg) * np.linalg.norm((second - first)[:2])
    return float(np.hypot(drift_m, turned_m))
