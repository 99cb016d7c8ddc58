"""Register a flight to the map: find the shift that lays each photo's points on the trees.

The shift drifts slowly along the flight, so it is the state of a hidden Markov model. Points are
(east, north) in metres. The constants are judgements; docs/accuracy.md gives the results.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ripemap_atlas.alignment.shift_scores import Grid, ShiftConfidence, ShiftGrid, posterior
from ripemap_atlas.geometry.arrays import Floats, to_the_right
from ripemap_atlas.orchard.trees import Orchard
from ripemap_common.cores import in_parallel

# The greatest shift that is tried, each way.
REACH_M = 6.5
# Fruit shows in several photos and comes tree by tree, so a photo is worth far fewer than it has.
INDEPENDENT_POINTS = 30
FEWEST_POINTS, FEWEST_FOR_WIDTH = 12, 60
# Points gather on the rows if the mean of their `row_phases` is at least this long.
LEAST_GATHERING = 0.1
# The odds that a photo shows something other than what the map has there.
OFF_MAP_ODDS = 0.05
# A photo fits the map where its points have more than this log likelihood ratio.
LEAST_LOG_LIKELIHOOD = 2.0
# The standard deviation of points about their trunk, in radii of the canopy.
SPREAD_PER_RADIUS = 0.5
# A map traced from an aerial picture can be metres off, however good the drone's GPS.
MAP_SIGMA_M, BAD_MAP_SIGMA_M, BAD_MAP_SHARE = 0.15, 2.0, 0.05
PINNED_SHIFT_SIGMA_M = 0.25
SIMILARITY_REACH_M = 45.0
# (turn or scale, step, steps each way). Rows give the turn first, and then trees the scale.
SIMILARITY_SEARCH = ((1j, 0.025, 4), (1, 0.018, 7), (1j, 0.01, 1), (1, 0.007, 1))


class CanopyPoints(NamedTuple):
    """The points on trees that one photo observes, seen from above."""

    points: Floats
    """(N, 2): triangulated fruit and foliage."""
    searched: Floats
    """(M, 2): samples of the area in which points could have been found."""
    drift_m: float
    """How far its error may differ from that of the photo before."""
    pinned: bool = False
    """The user has pinned one of its pixels, so it needs almost no shift."""
    known_across: Floats | None = None
    """A direction in which the camera's place is already known."""


class Registration(NamedTuple):
    """How one photo is registered to the map."""

    shift: Floats
    """(2,): what to add to the photo's points, in metres east and north."""
    confidence: ShiftConfidence
    fits_map: bool
    """The photo's own points fit the map there."""


def register(
    orchard: Orchard, photos: Sequence[CanopyPoints], places: Floats, sigma_m: float
) -> list[Registration]:
    """Register a flight's photos, in time order, by the forward-backward algorithm.

    `places` is (N, 2), the middle of what each photo shows, and `sigma_m` is the error of the GPS.
    """
    shifts = _shift_grid(orchard, photos)
    likelihoods = in_parallel(lambda photo: _map_log_likelihood(shifts, photo), photos)
    probabilities = []
    forward = (1 - BAD_MAP_SHARE) * shifts.gaussian(np.hypot(sigma_m, MAP_SIGMA_M))
    forward += BAD_MAP_SHARE * shifts.gaussian(np.hypot(sigma_m, BAD_MAP_SIGMA_M))
    if any(photo.pinned for photo in photos):
        forward = shifts.gaussian(BAD_MAP_SIGMA_M)
    for photo, likelihood in zip(photos, likelihoods, strict=True):
        forward = posterior(
            _emission(shifts, photo, likelihood), _transition(shifts, forward, photo)
        )
        probabilities.append(forward)
    backward = np.ones_like(forward)
    for n in reversed(range(len(photos))):
        probabilities[n] = posterior(np.zeros(1, np.float32), probabilities[n] * backward)
        from_here = posterior(_emission(shifts, photos[n], likelihoods[n]), backward)
        backward = _transition(shifts, from_here, photos[n])
    results = []
    for shift, probability, likelihood, place in zip(
        _consistent_path(shifts, probabilities, photos),
        probabilities,
        likelihoods,
        places,
        strict=True,
    ):
        fits_map = (
            likelihood is not None
            and likelihood.flat[shifts.gaussian(shifts.cell_m, shift).argmax()]
            > LEAST_LOG_LIKELIHOOD
        )
        results.append(
            Registration(shift, shifts.confidence_at(probability, shift, place), bool(fits_map))
        )
    return results


def best_similarity(orchard: Orchard, photos: Sequence[CanopyPoints], sigma: float) -> complex:
    """Search for the rotation and scale with which some tied photos fit the map best.

    It is given as a complex factor. Over a short line, GPS drift fixes that only to within `sigma`
    of 1, which is too loose to tell trees apart.
    """
    points = np.concatenate([photo.points for photo in photos])
    searched = np.concatenate([photo.searched for photo in photos])
    if len(points) < 4 * FEWEST_POINTS or not len(searched):
        return 1
    shifts, middle = _shift_grid(orchard, photos), points.mean(axis=0)
    points, searched = (
        p[np.abs(p - middle).max(axis=1) < SIMILARITY_REACH_M]
        for p in (points, searched[:: len(photos)])
    )
    if not len(points) or not len(searched):
        return 1
    effective_points = min(INDEPENDENT_POINTS * len(photos), len(points) / 4)

    def score(similarity: complex) -> float:
        likelihood = shifts.log_likelihood(
            apply_similarity(points, similarity, middle),
            apply_similarity(searched, similarity, middle),
        )
        return effective_points * float(likelihood.max()) - 0.5 * (abs(similarity - 1) / sigma) ** 2

    best: complex = 1
    scores = {best: score(best)}
    for direction, step, steps in SIMILARITY_SEARCH:
        reach = min(steps, int(3 * sigma / step))
        tried = [best + direction * step * n for n in range(-reach, reach + 1) if n]
        scores |= zip(tried, in_parallel(score, tried), strict=True)
        best = max(scores, key=scores.__getitem__)
    return best


def apply_similarity(points: Floats, similarity: complex, middle: Floats) -> Floats:
    """Rotate and scale (N, 2) points about `middle`, by a complex factor."""
    return middle + (points - middle) @ np.array(
        [(similarity.real, similarity.imag), (-similarity.imag, similarity.real)]
    )


def _shift_grid(orchard: Orchard, photos: Sequence[CanopyPoints]) -> ShiftGrid:
    """Make the grid of shifts, for canopies as wide across their rows as the photos show them."""
    sample = [
        p.points for p in photos[:: 1 + len(photos) // 50] if len(p.points) >= FEWEST_FOR_WIDTH
    ]
    gathering = np.median([abs(row_phases(orchard, points).mean()) for points in sample] or [1])
    # This is the standard deviation of a wrapped normal distribution.
    turns = np.sqrt(-2 * np.log(np.clip(gathering, LEAST_GATHERING, 1))) / (2 * np.pi)
    spread_m = SPREAD_PER_RADIUS * orchard.usual_radius_m
    return ShiftGrid(orchard, REACH_M, spread_m, turns * orchard.row_spacing_m)


def row_phases(orchard: Orchard, points: Floats) -> np.ndarray:
    """Give a unit complex number for each of (N, 2) points, which turns once from row to row."""
    trees = orchard.index.query(points)[1]
    across = ((points - orchard.xy[trees]) * to_the_right(orchard.along[trees])).sum(axis=1)
    return np.exp(2j * np.pi * across / orchard.row_spacing_m)


def _map_log_likelihood(shifts: ShiftGrid, photo: CanopyPoints) -> Grid | None:
    """Give each shift's log likelihood from a photo's points; None if it has too few.

    It is in half precision, as a long flight keeps thousands.
    """
    if len(photo.points) < FEWEST_POINTS or not len(photo.searched):
        return None
    effective_points = min(INDEPENDENT_POINTS, len(photo.points) / 4)
    return shifts.smoothed(
        shifts.log_likelihood(photo.points, photo.searched) * effective_points
    ).astype(np.float16)


def _emission(shifts: ShiftGrid, photo: CanopyPoints, likelihood: Grid | None) -> Grid:
    """Give each shift's log likelihood from all that is known of a photo: points, pin and alley."""
    total = np.zeros(shifts.values.shape[:2], np.float32)
    if likelihood is not None:
        total += np.logaddexp(likelihood.astype(np.float32), np.float32(np.log(OFF_MAP_ODDS)))
    if photo.pinned:
        total -= 0.5 * (shifts.values**2).sum(axis=2) / PINNED_SHIFT_SIGMA_M**2
    if photo.known_across is not None:
        total -= 0.5 * (shifts.values @ photo.known_across) ** 2
    return total


def _transition(shifts: ShiftGrid, probabilities: Grid, photo: CanopyPoints) -> Grid:
    """Carry a distribution over shifts to the neighbouring photo, by blurring it with the drift."""
    return cv2.GaussianBlur(probabilities, (0, 0), max(photo.drift_m / shifts.cell_m, 0.6))


def _consistent_path(
    shifts: ShiftGrid, probabilities: Sequence[Grid], photos: Sequence[CanopyPoints]
) -> list[Floats]:
    """Choose each photo's shift, working outward from the most confident photo.

    Each stays near its neighbour's, so that the two do not choose rival peaks a tree apart.
    """
    start = int(np.argmax([probability.max() for probability in probabilities]))
    path = {start: shifts.peak(probabilities[start])}
    for n in (*range(start + 1, len(photos)), *reversed(range(start))):
        before = n - 1 if n > start else n + 1
        within_m = 2 * shifts.cell_m + 3 * photos[max(n, before)].drift_m
        path[n] = shifts.peak(probabilities[n], path[before], within_m)
    return [path[n] for n in range(len(photos))]
