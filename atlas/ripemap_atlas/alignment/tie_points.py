"""Which photos may overlap, and the points that they share."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.spatial import cKDTree

from ripemap_atlas.geometry.arrays import Floats, Indices
from ripemap_atlas.geometry.camera import Camera, camera_of
from ripemap_atlas.geometry.frame import LocalFrame
from ripemap_schemas.examined import FEATURE_LAYOUT
from ripemap_schemas.fruit_scale import FRUIT_LEVEL_M
from ripemap_schemas.photo import PhotoTags

NEXT_IN_TIME = 2
FROM_OTHER_LINES = 2
OWN_LINE_PHOTOS = 4
SAME_VIEW = np.cos(np.radians(50))
DISTINCTNESS = 0.83
NEARBY_FEATURES = 48
SHAPE_TOLERANCE, AGREEING_NEIGHBOURS = 0.3, 4
ENOUGH_TIES = 30
TILTED_DEG = 25
# Tilted views from further apart than this share of their range seldom match.
TOO_UNLIKE = 0.5
WORST_BITS = 64
FEWEST_TIES, MOST_TIES = 14, 60
# As a share of the picture's width. It leaves room for a lens with no model.
EPIPOLAR_TOLERANCE = 0.0015
NO_TIES = np.empty((0, 4))


def likely_pairs(cameras: Sequence[Camera]) -> list[tuple[int, int]]:
    """A few pairs for each camera, so that the work grows only as the flight does.

    They are in time order.
    """
    positions = np.array([camera.position for camera in cameras])
    sights = np.array([camera.rotation[:, 2] for camera in cameras])
    ranges = np.array([camera.range_m for camera in cameras])
    widths = ranges * [max(camera.size) / camera.lens.focal_x for camera in cameras]
    middles = (positions + sights * ranges[:, None])[:, :2]
    count = len(cameras)
    pairs = {
        (a, b)
        for a in range(count)
        for b in range(a + 1, min(a + 1 + NEXT_IN_TIME, count))
        if np.linalg.norm(positions[a] - positions[b]) < widths[a]
    }
    distances, nearest = cKDTree(middles).query(middles, range(1, min(count, 32) + 1))
    for a in range(count):
        fit = (distances[a] < 0.8 * widths[a]) & (sights[nearest[a]] @ sights[a] > SAME_VIEW)
        others = nearest[a, fit & (np.abs(nearest[a] - a) > NEXT_IN_TIME)]
        far_in_time = others[np.abs(others - a) > OWN_LINE_PHOTOS][:FROM_OTHER_LINES]
        pairs |= {(min(a, b), max(a, b)) for b in (*others[:1].tolist(), *far_in_time.tolist())}
    return sorted(pairs)


def tie_points(first: tuple[PhotoTags, bytes], second: tuple[PhotoTags, bytes]) -> Floats:
    """Rows of (x, y) in the first photo and (x, y) in the second, from their tags and features.

    Leaves look alike, so features are first sought near where the tags put them. Tags can be half
    a turn wrong, so if that finds little, they are sought everywhere.
    """
    ours, theirs = (np.frombuffer(features, FEATURE_LAYOUT) for _, features in (first, second))
    if min(len(ours), len(theirs)) < NEARBY_FEATURES:
        return NO_TIES
    width_px = max(first[0].width, first[0].height)
    frame = LocalFrame(first[0].pose.lon or 0, first[0].pose.lat or 0)
    cameras = [camera for tags, _ in (first, second) if (camera := camera_of(tags, frame))]
    tilted = abs((first[0].pose.pitch or 0) + 90) > TILTED_DEG
    apart = np.linalg.norm(cameras[0].position - cameras[1].position) / cameras[0].range_m
    if tilted and apart > TOO_UNLIKE:
        return NO_TIES
    guided = _verified(ours, theirs, *_nearby_matches(cameras, ours, theirs), width_px)
    if len(guided) >= ENOUGH_TIES:
        return guided
    descriptors = (np.ascontiguousarray(features["descriptor"]) for features in (ours, theirs))
    bits, nearest = cv2.batchDistance(*descriptors, cv2.CV_32S, normType=cv2.NORM_HAMMING, K=2)
    return max(guided, _verified(ours, theirs, bits, nearest, width_px), key=len)


def _nearby_matches(
    cameras: Sequence[Camera], ours: np.ndarray, theirs: np.ndarray
) -> tuple[Indices, Indices]:
    """For each of our features, the differing bits and the indices of the two most alike nearby."""
    places = []
    for camera, features in zip(cameras, (ours, theirs), strict=True):
        points = camera.on_ground(
            features["xy"].astype(float), min(FRUIT_LEVEL_M, camera.height_m / 2)
        )
        places.append(np.nan_to_num(points[:, :2], nan=1e6))
    nearby = cKDTree(places[1]).query(places[0], NEARBY_FEATURES)[1]
    our_words, their_words = (
        np.ascontiguousarray(f["descriptor"]).view(np.uint64).T for f in (ours, theirs)
    )
    bits = np.sum(
        [
            np.bitwise_count(a[:, None] ^ b[nearby])
            for a, b in zip(our_words, their_words, strict=True)
        ],
        0,
        np.intp,
    )
    best = np.argpartition(bits, 1)[:, :2]
    return np.take_along_axis(bits, best, 1), np.take_along_axis(nearby, best, 1)


def _verified(
    ours: np.ndarray, theirs: np.ndarray, bits: Indices, nearest: Indices, width_px: int
) -> Floats:
    distinct = np.flatnonzero((bits[:, 0] < DISTINCTNESS * bits[:, 1]) & (bits[:, 0] < WORST_BITS))
    distinct = distinct[np.argsort(bits[distinct, 0], kind="stable")]
    distinct = distinct[np.sort(np.unique(nearest[distinct, 0], return_index=True)[1])]
    ties = np.hstack([ours["xy"][distinct], theirs["xy"][nearest[distinct, 0]]]).astype(float)
    ties = ties[_moving_together(ties)]
    if len(ties) < FEWEST_TIES:
        return NO_TIES
    _, agree = cv2.findFundamentalMat(
        ties[:, :2], ties[:, 2:], cv2.USAC_FAST, EPIPOLAR_TOLERANCE * width_px, 0.99, 500
    )
    if agree is None or agree.sum() < FEWEST_TIES:
        return NO_TIES
    ties = ties[agree[:, 0] > 0]
    return ties[np.linspace(0, len(ties) - 1, min(len(ties), MOST_TIES)).astype(int)]


def _moving_together(ties: Floats) -> np.ndarray:
    """Around a true match, others lie alike in both photos, but for one turn of the whole."""
    if len(ties) < FEWEST_TIES:
        return np.zeros(len(ties), bool)
    ours, theirs = ties[:, :2] @ (1, 1j), ties[:, 2:] @ (1, 1j)
    around = cKDTree(ties[:, :2]).query(ties[:, :2], range(2, FEWEST_TIES))[1]
    change = (theirs[around] - theirs[:, None]) / (ours[around] - ours[:, None] + 1e-9)
    same_size = change[np.abs(np.abs(change) - 1) < SHAPE_TOLERANCE]
    votes = np.bincount(
        (np.degrees(np.angle(same_size)) % 360 // 10).astype(int) % 36, minlength=36
    )
    turn = np.exp(
        1j * np.radians(5 + 10 * (votes + np.roll(votes, 1) + np.roll(votes, -1)).argmax())
    )
    return (np.abs(change / turn - 1) < SHAPE_TOLERANCE).sum(axis=1) >= AGREEING_NEIGHBOURS
