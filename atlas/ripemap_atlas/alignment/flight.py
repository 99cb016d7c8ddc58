"""Align one flight: correct its poses, and triangulate its fruit.

The steps are: match a low camera's track to alleys, find tie points, mend gross yaw errors, run the
bundle adjustment, register to the map, adjust again with the registered points as ground control,
and triangulate. The result depends on the photos, and not on their order of arrival. The constants
are judgements; docs/accuracy.md gives the results.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.transform import Rotation

from ripemap_atlas.alignment.alleys import AlleyTrack, follow_alleys
from ripemap_atlas.alignment.bundle_adjustment import (
    TOLERANCES,
    BundleAdjustment,
    ControlPoints,
    Priors,
)
from ripemap_atlas.alignment.registration import (
    CanopyPoints,
    Registration,
    apply_similarity,
    best_similarity,
    register,
)
from ripemap_atlas.alignment.tie_points import likely_pairs
from ripemap_atlas.alignment.triangulation import FruitRays, triangulate_fruit
from ripemap_atlas.alignment.yaw_errors import find_yaw_errors
from ripemap_atlas.geometry.arrays import Flags, Floats
from ripemap_atlas.geometry.camera import Camera
from ripemap_atlas.orchard.trees import Orchard
from ripemap_atlas.records import Correction
from ripemap_common.cores import in_parallel

# How far the tags of one photo stray from those of the rest of its flight.
DRIFT_M, HEIGHT_DRIFT_M = 0.5, 0.3
# Heights count from the take-off point, which is seldom level with the trees.
TAKE_OFF_M, TAKE_OFF_ON_SLOPES_M = 2.0, 15.0
# How far the error changes from one photo to the next: for each metre flown if they are tied, and
# in all if they are not.
TIED_DRIFT_PER_M, UNTIED_DRIFT_M = 0.015, 0.45
# If GPS fixes a group's rotation and scale more closely than this, no better ones are sought.
LEAST_SIMILARITY_SIGMA = 0.006
# Two photos are tied if this many of their tie points fit the adjusted poses.
FEWEST_INLIERS = 8
TIED_SIGMA_DEG = 0.15
REGISTERED_SIGMA_M, PIN_SIGMA_M = 0.08, 0.1
# Only this near the middle of a photo is used, which bounds the grid that it is scored on.
WIDEST_CANOPY_M = 30.0
# A tie point this far above the ground is taken for foliage.
CANOPY_ABOVE_M = 0.7
# Only the near side of a tree shows, so its points lie this many radii short of the trunk.
NEAR_SIDE_RADII = 0.35
PHOTOS_AT_ONCE = 64
SEARCH_GRID = np.dstack(np.meshgrid(*[np.linspace(0.01, 0.99, 36)] * 2)).reshape(-1, 2)


TiesOf = Callable[[Sequence[tuple[int, int]]], Iterable[Floats]]


class Pin(NamedTuple):
    """A user's control point: a photo's pixel (x, y) shows the ground at `xy`, in metres."""

    photo: int
    pixel: tuple[float, float]
    xy: Floats


class AlignedPhoto(NamedTuple):
    """What alignment found for one photo."""

    correction: Correction
    depths: Floats
    """(N,): of the photo's fruit, in metres along the optical axis; NaN where unknown."""


class _ControlPoint(NamedTuple):
    camera: int
    pixel: ArrayLike
    point: ArrayLike
    sigma_m: float


class FlightAligner:
    """Aligns one flight, whose `tagged` cameras are in time order and in the map's frame.

    `ties_of` gives the (N, 4) tie points of pairs of photos, and `fruit_of` the (N, 5) fruit of
    one. Both take indices into `tagged`. Tie points are found when the aligner is made.
    """

    def __init__(
        self,
        tagged: Sequence[Camera],
        ties_of: TiesOf,
        fruit_of: Callable[[int], Floats],
        orchard: Orchard | None,
        pins: Sequence[Pin] = (),
    ) -> None:
        self._tagged, self._orchard, self._pins = tagged, orchard, pins
        self._fruit_of = lru_cache(256)(fruit_of)
        self._alleys = self._follow_alleys()
        self._cameras = [
            replace(c, position=c.position + np.append(s, 0))
            for c, s in zip(tagged, self._alleys.shift, strict=True)
        ]
        ties = self._find_ties(ties_of)
        yaw_errors = find_yaw_errors(self._cameras, ties)
        if yaw_errors.any():
            turns = Rotation.from_rotvec(yaw_errors[:, None] * (0, 0, 1)).as_matrix()
            self._cameras = [
                replace(c, rotation=t @ c.rotation)
                for c, t in zip(self._cameras, turns, strict=True)
            ]
            ties |= self._find_ties(ties_of)
        self._bundle = BundleAdjustment(self._cameras, ties, _priors(tagged, yaw_errors != 0))

    def _follow_alleys(self) -> AlleyTrack:
        """Match the cameras that are below the treetops to alleys, and leave the others alone."""
        track = np.array([camera.position[:2] for camera in self._tagged])
        found = AlleyTrack(np.zeros_like(track), np.zeros_like(track), np.ones(len(track)))
        if self._orchard:
            # RTK already knows where in its alley the camera is.
            low = np.array(
                [c.height_m < self._orchard.tallest_m and c.sigma_m > DRIFT_M for c in self._tagged]
            )
            if low.any():
                for whole, part in zip(
                    found, follow_alleys(self._orchard, track[low], self._sigma_m), strict=True
                ):
                    whole[low] = part
        return found

    @property
    def _sigma_m(self) -> float:
        return float(np.median([camera.sigma_m for camera in self._tagged]))

    def _find_ties(self, ties_of: TiesOf) -> dict[tuple[int, int], Floats]:
        pairs = likely_pairs(self._cameras)
        return {pair: ties for pair, ties in zip(pairs, ties_of(pairs), strict=True) if len(ties)}

    def align(self) -> list[AlignedPhoto]:
        """Adjust, register and triangulate the flight, and give each photo's result in order."""
        terrain = self._tagged[0].terrain
        pins = [
            _ControlPoint(
                pin.photo, pin.pixel, (*pin.xy, terrain.height(pin.xy[None])[0]), PIN_SIGMA_M
            )
            for pin in self._pins
        ]
        self._adjust(pins, TOLERANCES)
        found: Sequence[Registration | None] = [None] * len(self._tagged)
        if self._orchard:
            found, control = self._register(self._orchard)
            if control:
                self._adjust(pins + control, TOLERANCES[-4:])
            else:
                found = [None] * len(found)
        return [
            AlignedPhoto(self._correction(n, found[n]), depths)
            for n, depths in enumerate(self._triangulate(self._orchard))
        ]

    def _adjust(self, control: Sequence[_ControlPoint], tolerances: Sequence[float]) -> None:
        """Run the bundle adjustment, then renew the cameras, their tied groups and the foliage."""
        control_points = ControlPoints(
            camera=np.array([each.camera for each in control], np.intp),
            pixels=np.array([each.pixel for each in control]),
            points=np.array([each.point for each in control]).reshape(-1, 3),
            sigma_m=np.array([each.sigma_m for each in control]),
        )
        self._bundle.fit(control_points, tolerances)
        self._cameras = cameras = self._bundle.cameras()
        self._rays = lru_cache(256)(lambda n: FruitRays.of(cameras[n], self._fruit_of(n)))
        pairs, points, above = self._bundle.tie_points()
        links = coo_array((np.ones(len(pairs)), pairs.T), (len(cameras),) * 2).tocsr()
        links = (links + links.T) >= FEWEST_INLIERS
        self._tied_to = np.diff(links.indptr)
        self._group = connected_components(links)[1]
        self._partners: list[list[int]] = [[] for _ in cameras]
        for a, b in likely_pairs(cameras):
            if self._group[a] == self._group[b]:
                self._partners[a].append(b)
                self._partners[b].append(a)
        high = np.flatnonzero(above > CANOPY_ABOVE_M)
        owners = pairs[high].ravel()
        order = np.argsort(owners, kind="stable")
        self._foliage = np.split(
            points[high[order // 2]], np.searchsorted(owners[order], range(1, len(cameras)))
        )

    def _triangulate(self, orchard: Orchard | None) -> Iterator[Floats]:
        """Yield the depths of each photo's fruit. `fruit_of` is called only from this thread."""
        for start in range(0, len(self._cameras), PHOTOS_AT_ONCE):
            views = [
                (self._rays(n), list(map(self._rays, partners)))
                for n, partners in enumerate(self._partners[start : start + PHOTOS_AT_ONCE], start)
            ]
            yield from in_parallel(lambda view: triangulate_fruit(*view, orchard), views)

    def _register(self, orchard: Orchard) -> tuple[list[Registration], list[_ControlPoint]]:
        """Register each photo to the map, and make a control point of each that fits it."""
        parts, middles = zip(
            *(
                self._canopy_points(n, depths, orchard)
                for n, depths in enumerate(self._triangulate(None))
            ),
            strict=True,
        )
        targets = np.array(middles)
        canopies = self._rotate_and_scale(orchard, list(parts), targets)
        found = register(orchard, canopies, targets[:, :2], self._sigma_m)
        control = []
        for n, (camera, middle, each) in enumerate(zip(self._cameras, middles, found, strict=True)):
            pixel = camera.project(middle[None])[0]
            if each.fits_map and np.isfinite(pixel).all() and middle[2] < camera.position[2] - 0.5:
                target = targets[n] + np.append(each.shift, 0)
                control.append(_ControlPoint(n, pixel, target, REGISTERED_SIGMA_M))
        return found, control

    def _rotate_and_scale(
        self, orchard: Orchard, canopies: list[CanopyPoints], middles: Floats
    ) -> list[CanopyPoints]:
        """Rotate and scale each group of tied photos to fit the map. `middles` move in place."""
        for group in np.flatnonzero(np.bincount(self._group) > 1):
            members = np.flatnonzero(self._group == group)
            centre = middles[members, :2].mean(axis=0)
            radius_m = np.linalg.norm(middles[members, :2] - centre, axis=1).max()
            sigma = min(self._sigma_m, DRIFT_M) / max(radius_m, 5)
            if sigma < LEAST_SIMILARITY_SIGMA:
                continue
            sample = members[max(0, len(members) // 2 - 4) :][:8]
            similarity = best_similarity(orchard, [canopies[n] for n in sample], sigma)
            middles[members, :2] = apply_similarity(middles[members, :2], similarity, centre)
            for n in members:
                points, searched = (
                    apply_similarity(part, similarity, centre) for part in canopies[n][:2]
                )
                canopies[n] = canopies[n]._replace(points=points, searched=searched)
        return canopies

    def _canopy_points(
        self, n: int, depths: Floats, orchard: Orchard
    ) -> tuple[CanopyPoints, Floats]:
        """Gather the fruit and foliage that photo `n` observes, and give their (3,) centre."""
        camera, own = self._cameras[n], self._rays(n)
        points = camera.position + depths[:, None] * own.rays
        points = np.concatenate([points[np.isfinite(points[:, 0])], self._foliage[n]])
        aim = camera.position + camera.range_m * camera.rotation[:, 2]
        reach_m = min(2 * camera.range_m, WIDEST_CANOPY_M)
        points = points[np.linalg.norm(points - aim, axis=1) < reach_m]
        rays = points - camera.position
        to_trunk_m = NEAR_SIDE_RADII * orchard.usual_radius_m
        trunks = points + to_trunk_m * rays / np.linalg.norm(rays, axis=1)[:, None]
        searched = camera.at_fruit_level(SEARCH_GRID * camera.size)
        searched = searched[np.linalg.norm(searched - aim, axis=1) < reach_m]
        shared = np.zeros(len(searched), bool)
        for partner in self._partners[n]:
            shared |= self._cameras[partner].shows(searched)
        drift_m = UNTIED_DRIFT_M
        if n and self._group[n] == self._group[n - 1]:
            drift_m = TIED_DRIFT_PER_M * float(
                np.linalg.norm(camera.position - self._cameras[n - 1].position)
            )
        across = self._alleys.across[n]
        canopy = CanopyPoints(
            trunks[:, :2],
            searched[shared, :2],
            min(drift_m, 2 * camera.sigma_m, UNTIED_DRIFT_M),
            pinned=any(pin.photo == n for pin in self._pins),
            known_across=across if across.any() else None,
        )
        return canopy, points.mean(axis=0) if len(points) else aim

    def _correction(self, n: int, found: Registration | None) -> Correction:
        """Express photo `n`'s adjusted pose as a correction to its tags, with its confidence."""
        tagged, camera = self._tagged[n], self._cameras[n]
        sigma_m = min(tagged.sigma_m, DRIFT_M) if self._pins else tagged.sigma_m
        in_alley = float(self._alleys.confidence[n])
        tree_confidence, row_confidence = None, in_alley if self._alleys.across[n].any() else None
        if found:
            sigma_m = found.confidence.sigma_m
            tree_confidence = found.confidence.tree * in_alley
            row_confidence = found.confidence.row * in_alley
        turn = Rotation.from_matrix(camera.rotation @ tagged.rotation.T).as_rotvec()
        return Correction(
            shift_m=(camera.position - tagged.position).round(4).tolist(),
            turn=turn.round(7).tolist(),
            sigma_m=round(max(sigma_m, 0.01), 3),
            sigma_deg=TIED_SIGMA_DEG if self._tied_to[n] else tagged.sigma_deg,
            tree_confidence=tree_confidence,
            row_confidence=row_confidence,
            tied_to=int(self._tied_to[n]),
        )


def _priors(tagged: Sequence[Camera], turned: Flags) -> Priors:
    """Say how far each pose may move from its tags. `turned` cameras had their yaw mended."""
    sigma_m = np.array([camera.sigma_m for camera in tagged])
    attitude = np.radians([camera.sigma_deg for camera in tagged])
    drift, yaw = np.minimum(sigma_m, DRIFT_M), np.where(turned, np.radians(20), attitude)
    own = np.column_stack(
        [drift, drift, np.minimum(2 * sigma_m, HEIGHT_DRIFT_M), attitude / 2, attitude / 2, yaw]
    )
    # The shift is left loose even for RTK, because it is the map that the flight is laid on.
    take_off = TAKE_OFF_M if tagged[0].terrain.is_level else TAKE_OFF_ON_SLOPES_M
    return Priors(own, np.array([3.0, 3.0, take_off, 1e-3, 1e-3, np.radians(5)]))
