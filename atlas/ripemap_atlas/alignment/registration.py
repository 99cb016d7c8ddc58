"""Lay a flight on the map. The shift that each photo needs wanders slowly along the flight."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ripemap_atlas.alignment.shift_scores import Grid, ShiftConfidence, Shifts, as_chances
from ripemap_atlas.geometry.arrays import Floats
from ripemap_atlas.orchard.trees import Orchard
from ripemap_common.cores import in_parallel

REACH_M = 6.5
# Fruit shows in several photos and comes tree by tree, so a photo is worth far fewer than it has.
INDEPENDENT_POINTS = 30
FEWEST_POINTS = 12
# The odds that a photo shows something other than what the map has there.
OFF_MAP_ODDS = 0.05
CONVINCING = 2.0
SPREAD_PER_RADIUS = 0.5
# A map traced from an aerial picture can be metres off, however good the drone's GPS.
MAP_SIGMA_M, BAD_MAP_SIGMA_M, BAD_MAP_SHARE = 0.15, 2.0, 0.05
PINNED_SHIFT_SIGMA_M = 0.25
WIDEST_STRETCH_M = 45.0
# (turn or scale, step, steps each way). Rows give the turn first, and then trees the scale.
STRETCH_SEARCH = ((1j, 0.025, 4), (1, 0.018, 7), (1j, 0.01, 1), (1, 0.007, 1))


class Canopy(NamedTuple):
    """What one photo has of the trees, in plan."""

    points: Floats
    searched: Floats
    wander_m: float
    """How far its error may differ from that of the photo before."""
    pinned: bool = False
    held_across: Floats | None = None
    """A direction in which the camera's place is already known."""


class Registration(NamedTuple):
    shift: Floats
    confidence_at: ShiftConfidence
    convincing: bool
    """The photo's own points fit the map there."""


def register(
    orchard: Orchard, photos: Sequence[Canopy], places: Floats, sigma_m: float
) -> list[Registration]:
    """Forward and backward passes over a hidden Markov chain whose states are shifts."""
    shifts = Shifts(orchard, REACH_M, SPREAD_PER_RADIUS * orchard.usual_radius_m)
    fits = in_parallel(lambda photo: _fit(shifts, photo), photos)
    chances = []
    belief = (1 - BAD_MAP_SHARE) * shifts.bell(np.hypot(sigma_m, MAP_SIGMA_M))
    belief += BAD_MAP_SHARE * shifts.bell(np.hypot(sigma_m, BAD_MAP_SIGMA_M))
    if any(photo.pinned for photo in photos):
        belief = shifts.bell(BAD_MAP_SIGMA_M)
    for photo, fit in zip(photos, fits, strict=True):
        belief = as_chances(_evidence(shifts, photo, fit), _wandered(shifts, belief, photo))
        chances.append(belief)
    later = np.ones_like(belief)
    for n in reversed(range(len(photos))):
        chances[n] = as_chances(np.zeros(1, np.float32), chances[n] * later)
        later = _wandered(
            shifts, as_chances(_evidence(shifts, photos[n], fits[n]), later), photos[n]
        )
    results = []
    for shift, chance, fit, place in zip(
        _one_path(shifts, chances, photos), chances, fits, places, strict=True
    ):
        convincing = (
            fit is not None and fit.flat[shifts.bell(shifts.cell_m, shift).argmax()] > CONVINCING
        )
        results.append(
            Registration(shift, shifts.confidence_at(chance, shift, place), bool(convincing))
        )
    return results


def best_stretch(orchard: Orchard, photos: Sequence[Canopy], sigma: float) -> complex:
    """The turn and scale, as a complex factor, with which some tied photos fit the map best.

    Over a short line, GPS drift gives both only to within `sigma`: too loosely for trees.
    """
    points, searched = (np.concatenate([photo[part] for photo in photos]) for part in range(2))
    if len(points) < 4 * FEWEST_POINTS or not len(searched):
        return 1
    shifts, middle = (
        Shifts(orchard, REACH_M, SPREAD_PER_RADIUS * orchard.usual_radius_m),
        points.mean(axis=0),
    )
    points, searched = (
        p[np.abs(p - middle).max(axis=1) < WIDEST_STRETCH_M]
        for p in (points, searched[:: len(photos)])
    )
    if not len(points) or not len(searched):
        return 1
    worth = min(INDEPENDENT_POINTS * len(photos), len(points) / 4)

    def merit(stretch: complex) -> float:
        fit = shifts.fit(stretched(points, stretch, middle), stretched(searched, stretch, middle))
        return worth * float(fit.max()) - 0.5 * (abs(stretch - 1) / sigma) ** 2

    best: complex = 1
    merits = {best: merit(best)}
    for direction, step, steps in STRETCH_SEARCH:
        reach = min(steps, int(3 * sigma / step))
        tried = [best + direction * step * n for n in range(-reach, reach + 1) if n]
        merits |= zip(tried, in_parallel(merit, tried), strict=True)
        best = max(merits, key=merits.__getitem__)
    return best


def stretched(points: Floats, stretch: complex, middle: Floats) -> Floats:
    return middle + (points - middle) @ np.array(
        [(stretch.real, stretch.imag), (-stretch.imag, stretch.real)]
    )


def _fit(shifts: Shifts, photo: Canopy) -> Grid | None:
    """The log likelihood of each shift. Half precision, as a long flight keeps thousands."""
    if len(photo.points) < FEWEST_POINTS or not len(photo.searched):
        return None
    worth = min(INDEPENDENT_POINTS, len(photo.points) / 4)
    return shifts.softened(shifts.fit(photo.points, photo.searched) * worth).astype(np.float16)


def _evidence(shifts: Shifts, photo: Canopy, fit: Grid | None) -> Grid:
    examined = np.zeros(shifts.values.shape[:2], np.float32)
    if fit is not None:
        examined += np.logaddexp(fit.astype(np.float32), np.float32(np.log(OFF_MAP_ODDS)))
    if photo.pinned:
        examined -= 0.5 * (shifts.values**2).sum(axis=2) / PINNED_SHIFT_SIGMA_M**2
    if photo.held_across is not None:
        examined -= 0.5 * (shifts.values @ photo.held_across) ** 2
    return examined


def _wandered(shifts: Shifts, chances: Grid, photo: Canopy) -> Grid:
    return cv2.GaussianBlur(chances, (0, 0), max(photo.wander_m / shifts.cell_m, 0.6))


def _one_path(shifts: Shifts, chances: Sequence[Grid], photos: Sequence[Canopy]) -> list[Floats]:
    """Outward from the surest photo, so that neighbours do not pick rivals a tree apart."""
    start = int(np.argmax([chance.max() for chance in chances]))
    path = {start: shifts.peak(chances[start])}
    for n in (*range(start + 1, len(photos)), *reversed(range(start))):
        before = n - 1 if n > start else n + 1
        path[n] = shifts.peak(
            chances[n], path[before], 2 * shifts.cell_m + 3 * photos[max(n, before)].wander_m
        )
    return [path[n] for n in range(len(photos))]
