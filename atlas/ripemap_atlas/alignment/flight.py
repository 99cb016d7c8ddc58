"""Correct one flight's poses.

The result depends on its photos, and not on their order of arrival.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.transform import Rotation

from ripemap_atlas.alignment.alleys import AlleyTrack, follow_alleys
from ripemap_atlas.alignment.bundle_adjustment import TOLERANCES, Anchors, BundleAdjustment, Priors
from ripemap_atlas.alignment.registration import (
    Canopy,
    Registration,
    best_stretch,
    register,
    stretched,
)
from ripemap_atlas.alignment.tie_points import likely_pairs
from ripemap_atlas.alignment.triangulation import FruitRays, triangulate_fruit
from ripemap_atlas.alignment.yaw_errors import find_yaw_errors
from ripemap_atlas.geometry.arrays import Floats
from ripemap_atlas.geometry.camera import Camera
from ripemap_atlas.orchard.trees import Orchard
from ripemap_atlas.records import Correction
from ripemap_common.cores import in_parallel
from ripemap_schemas.fruit_scale import FRUIT_LEVEL_M

# How far the tags of one photo stray from those of the rest of its flight.
DRIFT_M, HEIGHT_DRIFT_M = 0.5, 0.3
# Heights count from the take-off point, which is seldom level with the trees.
TAKE_OFF_M, TAKE_OFF_ON_SLOPES_M = 2.0, 15.0
TIED_WANDER_PER_M, UNTIED_WANDER_M = 0.015, 0.45
LEAST_STRETCH = 0.006
FEWEST_FITTING_TIES = 8
TIED_SIGMA_DEG = 0.15
ANCHOR_SIGMA_M, PIN_SIGMA_M = 0.08, 0.1
# Only this near the middle of a photo is used, which bounds the grid that it is scored on.
WIDEST_CANOPY_M = 30.0
CANOPY_ABOVE_M = 0.7
# Only the near side of a tree shows, so its points lie this many radii short of the trunk.
NEAR_SIDE_RADII = 0.35
PHOTOS_AT_ONCE = 64
SEARCH_GRID = np.dstack(np.meshgrid(*[np.linspace(0.01, 0.99, 36)] * 2)).reshape(-1, 2)


TiesOf = Callable[[Sequence[tuple[int, int]]], Iterable[Floats]]


class Pin(NamedTuple):
    photo: int
    pixel: tuple[float, float]
    xy: Floats


class Aligned(NamedTuple):
    correction: Correction
    depths: Floats
    """Of the photo's fruit, along the line of sight; NaN where unknown."""


class FlightAligner:
    """`tagged` are in time order. `ties_of` and `fruit_of` take their indices."""

    def __init__(
        self,
        tagged: Sequence[Camera],
        ties_of: TiesOf,
        fruit_of: Callable[[int], Floats],
        orchard: Orchard | None,
        pins: Sequence[Pin] = (),
    ) -> None:
        self._tagged, self._fruit_of, self._orchard, self._pins = (
            tagged,
            lru_cache(256)(fruit_of),
            orchard,
            pins,
        )
        self._alleys = self._follow_alleys()
        self._cameras = [
            replace(c, position=c.position + np.append(s, 0))
            for c, s in zip(tagged, self._alleys.shift, strict=True)
        ]
        ties = self._find_ties(ties_of)
        faults = find_yaw_errors(self._cameras, ties)
        if faults.any():
            turns = Rotation.from_rotvec(faults[:, None] * (0, 0, 1)).as_matrix()
            self._cameras = [
                replace(c, rotation=t @ c.rotation)
                for c, t in zip(self._cameras, turns, strict=True)
            ]
            ties |= self._find_ties(ties_of)
        self._bundle = BundleAdjustment(self._cameras, ties, _priors(tagged, faults != 0))

    def _follow_alleys(self) -> AlleyTrack:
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

    def align(self) -> list[Aligned]:
        terrain = self._tagged[0].terrain
        pins = [
            (pin.photo, pin.pixel, (*pin.xy, terrain.height(pin.xy[None])[0]), PIN_SIGMA_M)
            for pin in self._pins
        ]
        self._fit(pins, TOLERANCES)
        found: Sequence[Registration | None] = [None] * len(self._tagged)
        if self._orchard:
            found, anchors = self._register(self._orchard)
            if anchors:
                self._fit(pins + anchors, TOLERANCES[-4:])
            else:
                found = [None] * len(found)
        return [
            Aligned(self._correction(n, found[n]), depths)
            for n, depths in enumerate(self._depths(self._orchard))
        ]

    def _fit(self, anchors: list, tolerances: Sequence[float]) -> None:
        camera, pixels, points, sigma_m = (
            np.array([anchor[part] for anchor in anchors]) for part in range(4)
        )
        self._bundle.fit(
            Anchors(camera.astype(np.intp), pixels, points.reshape(-1, 3), sigma_m), tolerances
        )
        self._cameras = cameras = self._bundle.cameras()
        self._rays = lru_cache(256)(lambda n: FruitRays.of(cameras[n], self._fruit_of(n)))
        ends, points, above = self._bundle.tie_points()
        links = coo_array((np.ones(len(ends)), ends.T), (len(cameras),) * 2).tocsr()
        links = (links + links.T) >= FEWEST_FITTING_TIES
        self._tied_to = np.diff(links.indptr)
        self._group = connected_components(links)[1]
        self._partners: list[list[int]] = [[] for _ in cameras]
        for a, b in likely_pairs(cameras):
            if self._group[a] == self._group[b]:
                self._partners[a].append(b)
                self._partners[b].append(a)
        high = np.flatnonzero(above > CANOPY_ABOVE_M)
        owners = ends[high].ravel()
        order = np.argsort(owners, kind="stable")
        self._foliage = np.split(
            points[high[order // 2]], np.searchsorted(owners[order], range(1, len(cameras)))
        )

    def _depths(self, orchard: Orchard | None) -> Iterator[Floats]:
        """Photo by photo. Only this thread may ask for their fruit."""
        for start in range(0, len(self._cameras), PHOTOS_AT_ONCE):
            views = [
                (self._rays(n), list(map(self._rays, partners)))
                for n, partners in enumerate(self._partners[start : start + PHOTOS_AT_ONCE], start)
            ]
            yield from in_parallel(lambda view: triangulate_fruit(*view, orchard), views)

    def _register(self, orchard: Orchard) -> tuple[list[Registration], list]:
        """Each photo's shift, and anchors that say the same to the bundle."""
        parts, middles = zip(
            *(self._canopy(n, depths, orchard) for n, depths in enumerate(self._depths(None))),
            strict=True,
        )
        targets = np.array(middles)
        canopies = self._unstretched(orchard, list(parts), targets)
        found = register(orchard, canopies, targets[:, :2], self._sigma_m)
        anchors = []
        for n, (camera, middle, each) in enumerate(zip(self._cameras, middles, found, strict=True)):
            pixel = camera.project(middle[None])[0]
            if (
                each.convincing
                and np.isfinite(pixel).all()
                and middle[2] < camera.position[2] - 0.5
            ):
                anchors.append((n, pixel, targets[n] + np.append(each.shift, 0), ANCHOR_SIGMA_M))
        return found, anchors

    def _unstretched(
        self, orchard: Orchard, canopies: list[Canopy], middles: Floats
    ) -> list[Canopy]:
        """Turn and scale each group of tied photos to suit the map. `middles` move with them."""
        for group in np.flatnonzero(np.bincount(self._group) > 1):
            members = np.flatnonzero(self._group == group)
            centre = middles[members, :2].mean(axis=0)
            radius_m = np.linalg.norm(middles[members, :2] - centre, axis=1).max()
            sigma = min(self._sigma_m, DRIFT_M) / max(radius_m, 5)
            if sigma < LEAST_STRETCH:
                continue
            sample = members[max(0, len(members) // 2 - 4) :][:8]
            stretch = best_stretch(orchard, [canopies[n] for n in sample], sigma)
            middles[members, :2] = stretched(middles[members, :2], stretch, centre)
            for n in members:
                points, searched = (stretched(part, stretch, centre) for part in canopies[n][:2])
                canopies[n] = canopies[n]._replace(points=points, searched=searched)
        return canopies

    def _canopy(self, n: int, depths: Floats, orchard: Orchard) -> tuple[Canopy, Floats]:
        camera, own = self._cameras[n], self._rays(n)
        points = camera.position + depths[:, None] * own.rays
        points = np.concatenate([points[np.isfinite(points[:, 0])], self._foliage[n]])
        aim = camera.position + camera.range_m * camera.rotation[:, 2]
        reach_m = min(2 * camera.range_m, WIDEST_CANOPY_M)
        points = points[np.linalg.norm(points - aim, axis=1) < reach_m]
        sights = points - camera.position
        plan = (
            points
            + NEAR_SIDE_RADII
            * orchard.usual_radius_m
            * sights
            / np.linalg.norm(sights, axis=1)[:, None]
        )[:, :2]
        searched = camera.on_ground(
            SEARCH_GRID * camera.size, min(FRUIT_LEVEL_M, camera.height_m / 2)
        )
        searched = searched[np.linalg.norm(searched - aim, axis=1) < reach_m]
        shared = np.zeros(len(searched), bool)
        for partner in self._partners[n]:
            shared |= self._cameras[partner].shows(searched)
        wander_m = UNTIED_WANDER_M
        if n and self._group[n] == self._group[n - 1]:
            wander_m = TIED_WANDER_PER_M * float(
                np.linalg.norm(camera.position - self._cameras[n - 1].position)
            )
        across = self._alleys.across[n]
        canopy = Canopy(
            plan,
            searched[shared, :2],
            min(wander_m, 2 * camera.sigma_m, UNTIED_WANDER_M),
            pinned=any(pin.photo == n for pin in self._pins),
            held_across=across if across.any() else None,
        )
        return canopy, points.mean(axis=0) if len(points) else aim

    def _correction(self, n: int, found: Registration | None) -> Correction:
        tagged, camera = self._tagged[n], self._cameras[n]
        sigma_m = min(tagged.sigma_m, DRIFT_M) if self._pins else tagged.sigma_m
        in_alley = float(self._alleys.confidence[n])
        tree_confidence, row_confidence = None, in_alley if self._alleys.across[n].any() else None
        if found:
            sigma_m = found.confidence_at.sigma_m
            tree_confidence, row_confidence = (
                found.confidence_at.tree * in_alley,
                found.confidence_at.row * in_alley,
            )
        return Correction(
            shift_m=(camera.position - tagged.position).round(4).tolist(),
            turn=Rotation.from_matrix(camera.rotation @ tagged.rotation.T)
            .as_rotvec()
            .round(7)
            .tolist(),
            sigma_m=round(max(sigma_m, 0.01), 3),
            sigma_deg=TIED_SIGMA_DEG if self._tied_to[n] else tagged.sigma_deg,
            tree_confidence=tree_confidence,
            row_confidence=row_confidence,
            tied_to=int(self._tied_to[n]),
        )


def _priors(tagged: Sequence[Camera], turned: np.ndarray) -> Priors:
    sigma_m = np.array([camera.sigma_m for camera in tagged])
    attitude = np.radians([camera.sigma_deg for camera in tagged])
    drift, yaw = np.minimum(sigma_m, DRIFT_M), np.where(turned, np.radians(20), attitude)
    own = np.column_stack(
        [drift, drift, np.minimum(2 * sigma_m, HEIGHT_DRIFT_M), attitude / 2, attitude / 2, yaw]
    )
    # The shift is left loose even for RTK, because it is the map that the flight is laid on.
    take_off = TAKE_OFF_M if tagged[0].terrain.is_level else TAKE_OFF_ON_SLOPES_M
    return Priors(own, np.array([3.0, 3.0, take_off, 1e-3, 1e-3, np.radians(5)]))
