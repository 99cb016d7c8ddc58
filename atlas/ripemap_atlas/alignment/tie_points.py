"""Choose pairs of photos that may overlap, and match their features into tie points.

A tie point is one feature observed in two photos. The thresholds are judgements.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import cKDTree

from ripemap_atlas.geometry.arrays import Flags, Floats, Indices
from ripemap_atlas.geometry.camera import Camera, camera_of
from ripemap_atlas.geometry.frame import LocalFrame
from ripemap_atlas.geometry.terrain import Plane
from ripemap_schemas.examined import FEATURE_LAYOUT
from ripemap_schemas.photo import PhotoTags

Ties = Mapping[tuple[int, int], Floats]
"""The (N, 4) tie points of pairs of cameras, as `tie_points` gives them."""

# Each photo is paired with this many that follow it, and with a few from other flight lines.
NEXT_IN_TIME = 2
FROM_OTHER_LINES = 2
OWN_LINE_PHOTOS = 4
SAME_VIEW = np.cos(np.radians(50))
# Lowe's ratio test: a match's distance must be under this share of the second best's.
RATIO_TEST = 0.83
NEARBY_FEATURES = 48
SHAPE_TOLERANCE, AGREEING_NEIGHBOURS = 0.4, 4
ENOUGH_TIES = 30
TILTED_DEG = 25
# Tilted views from further apart than this share of their range seldom match.
WIDEST_TILTED_BASELINE = 0.5
MOST_HAMMING_DISTANCE = 64
FEWEST_TIES, MOST_TIES = 14, 250
# An inlier's distance from its epipolar line, as a share of the picture's width. It leaves room for
# a lens whose distortion is not known.
EPIPOLAR_TOLERANCE = 0.0015
NO_TIES = np.empty((0, 4))


class PhotoFeatures(NamedTuple):
    """A photo's tags, and its ORB features packed in the `FEATURE_LAYOUT`."""

    tags: PhotoTags
    features: bytes
    height_by_fruit_m: float | None = None
    """The camera's height, if the size of its fruit contradicts the one in its tags."""


def likely_pairs(cameras: Sequence[Camera]) -> list[tuple[int, int]]:
    """Choose the pairs of cameras to match, as sorted indices. The cameras are in time order.

    Each gets only a few pairs, so the work grows in proportion to the flight.
    """
    positions = np.array([camera.position for camera in cameras])
    axes = np.array([camera.rotation[:, 2] for camera in cameras])
    widths = np.array([camera.width_m for camera in cameras])
    middles = np.array([camera.aim[:2] for camera in cameras])
    count = len(cameras)
    pairs = {
        (a, b)
        for a in range(count)
        for b in range(a + 1, min(a + 1 + NEXT_IN_TIME, count))
        if np.linalg.norm(positions[a] - positions[b]) < widths[a]
    }
    distances, nearest = cKDTree(middles).query(middles, range(1, min(count, 32) + 1))
    for a in range(count):
        overlapping = (distances[a] < 0.8 * widths[a]) & (axes[nearest[a]] @ axes[a] > SAME_VIEW)
        others = nearest[a, overlapping & (np.abs(nearest[a] - a) > NEXT_IN_TIME)]
        far_in_time = others[np.abs(others - a) > OWN_LINE_PHOTOS][:FROM_OTHER_LINES]
        pairs |= {(min(a, b), max(a, b)) for b in (*others[:1].tolist(), *far_in_time.tolist())}
    return sorted(pairs)


def tie_points(first: PhotoFeatures, second: PhotoFeatures) -> Floats:
    """Match two photos into (N, 4) tie points: pixels (x, y) in the first, then in the second.

    Leaves look alike, so features are first sought near where the tags put them (guided matching).
    Tags can be half a turn wrong, so if that finds little, they are sought everywhere.
    """
    ours, theirs = (np.frombuffer(each.features, FEATURE_LAYOUT) for each in (first, second))
    if min(len(ours), len(theirs)) < NEARBY_FEATURES:
        return NO_TIES
    width_px = max(first.tags.width, first.tags.height)
    guesses = _guessed_cameras(first, second)
    tilted = abs((first.tags.pose.pitch or 0) + 90) > TILTED_DEG
    baselines = [np.linalg.norm(a.position - b.position) / a.range_m for a, b in guesses]
    if tilted and min(baselines, default=0) > WIDEST_TILTED_BASELINE:
        return NO_TIES
    guided = NO_TIES
    for cameras in guesses:
        found = _verify_matches(ours, theirs, *_guided_matches(cameras, ours, theirs), width_px)
        if len(guided := max(guided, found, key=len)) >= ENOUGH_TIES:
            return guided
    descriptors = (np.ascontiguousarray(features["descriptor"]) for features in (ours, theirs))
    hamming, nearest = cv2.batchDistance(*descriptors, cv2.CV_32S, normType=cv2.NORM_HAMMING, K=2)
    return max(guided, _verify_matches(ours, theirs, hamming, nearest, width_px), key=len)


def _guessed_cameras(first: PhotoFeatures, second: PhotoFeatures) -> list[list[Camera]]:
    """Give the two cameras over the ground that their fruit suggests, and that their tags do."""
    frame = LocalFrame(first.tags.pose.lon or 0, first.tags.pose.lat or 0)
    tagged = [camera for each in (first, second) if (camera := camera_of(each.tags, frame))]
    guesses = [tagged]
    if first.height_by_fruit_m or second.height_by_fruit_m:
        levels = [
            camera.position[2] - each.height_by_fruit_m if each.height_by_fruit_m else 0
            for camera, each in zip(tagged, (first, second), strict=True)
        ]
        by_fruit = zip(tagged, map(Plane.level_at, levels), strict=True)
        guesses.insert(0, [replace(camera, terrain=ground) for camera, ground in by_fruit])
    return [cameras for cameras in guesses if min(camera.height_m for camera in cameras) > 0]


def _guided_matches(
    cameras: Sequence[Camera], ours: np.ndarray, theirs: np.ndarray
) -> tuple[Indices, Indices]:
    """Find each feature's two best matches among those near it on the ground.

    Gives their Hamming distances and their indices in `theirs`, each (N, 2) with the best first.
    """
    places = []
    for camera, features in zip(cameras, (ours, theirs), strict=True):
        points = camera.at_fruit_level(features["xy"].astype(float))
        places.append(np.nan_to_num(points[:, :2], nan=1e6))
    nearby = cKDTree(places[1]).query(places[0], NEARBY_FEATURES)[1]
    our_words, their_words = (
        np.ascontiguousarray(f["descriptor"]).view(np.uint64).T for f in (ours, theirs)
    )
    hamming = np.zeros(nearby.shape, np.int16)
    for a, b in zip(our_words, their_words, strict=True):
        hamming += np.bitwise_count(np.ascontiguousarray(b).take(nearby) ^ a[:, None])
    best = hamming.argmin(axis=1)
    second = np.where(np.arange(NEARBY_FEATURES) == best[:, None], 999, hamming).argmin(axis=1)
    both = np.column_stack([best, second])
    return np.take_along_axis(hamming, both, 1).astype(np.intp), np.take_along_axis(nearby, both, 1)


def _verify_matches(
    ours: np.ndarray, theirs: np.ndarray, hamming: Indices, nearest: Indices, width_px: int
) -> Floats:
    """Filter matches by the ratio test, local consistency and the epipolar constraint.

    The fundamental matrix is found by RANSAC. At most `MOST_TIES` of its inliers are kept.
    """
    distinct = np.flatnonzero(
        (hamming[:, 0] < RATIO_TEST * hamming[:, 1]) & (hamming[:, 0] < MOST_HAMMING_DISTANCE)
    )
    # Where several features match the same one, only the best is kept.
    distinct = distinct[np.argsort(hamming[distinct, 0], kind="stable")]
    distinct = distinct[np.sort(np.unique(nearest[distinct, 0], return_index=True)[1])]
    ties = np.hstack([ours["xy"][distinct], theirs["xy"][nearest[distinct, 0]]]).astype(float)
    ties = ties[_locally_consistent(ties)]
    if len(ties) < FEWEST_TIES:
        return NO_TIES
    _, inliers = cv2.findFundamentalMat(
        ties[:, :2], ties[:, 2:], cv2.USAC_FAST, EPIPOLAR_TOLERANCE * width_px, 0.99, 500
    )
    if inliers is None or inliers.sum() < FEWEST_TIES:
        return NO_TIES
    ties = ties[inliers[:, 0] > 0]
    return ties[np.linspace(0, len(ties) - 1, min(len(ties), MOST_TIES)).astype(int)]


def _locally_consistent(ties: Floats) -> Flags:
    """Say which (N, 4) matches have neighbours that lie alike in both photos.

    One rotation of the whole picture is allowed for, which is found by voting.
    """
    if len(ties) < FEWEST_TIES:
        return np.zeros(len(ties), bool)
    ours, theirs = ties[:, :2] @ (1, 1j), ties[:, 2:] @ (1, 1j)
    around = cKDTree(ties[:, :2]).query(ties[:, :2], range(2, FEWEST_TIES))[1]
    change = (theirs[around] - theirs[:, None]) / (ours[around] - ours[:, None] + 1e-9)
    same_size = change[np.abs(np.abs(change) - 1) < SHAPE_TOLERANCE]
    sectors = (np.degrees(np.angle(same_size)) % 360 // 10).astype(int) % 36
    votes = np.bincount(sectors, minlength=36)
    best_sector = (votes + np.roll(votes, 1) + np.roll(votes, -1)).argmax()
    turn = np.exp(1j * np.radians(5 + 10 * best_sector))
    return (np.abs(change / turn - 1) < SHAPE_TOLERANCE).sum(axis=1) >= AGREEING_NEIGHBOURS
