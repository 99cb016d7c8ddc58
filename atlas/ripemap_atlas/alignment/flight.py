"""Align one flight: correct its poses, measure its ground, and make a map of its fruit.

The steps are: guess the cameras from the tags, find tie points, reconstruct, register to the map,
and adjust again with the registered points as anchors. The result depends on the photos, and not on
their order of arrival. The constants are judgements; docs/accuracy.md gives the results.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ripemap_atlas.alignment.alleys import AlleyTrack, follow_alleys
from ripemap_atlas.alignment.bundle_adjustment import TOLERANCES, Anchors, Structure
from ripemap_atlas.alignment.doubts import find_doubts
from ripemap_atlas.alignment.fruit_rays import Detections
from ripemap_atlas.alignment.landmarks import landmarks_by_photo
from ripemap_atlas.alignment.map_fit import MeasuredPhoto, fit_to_map
from ripemap_atlas.alignment.pose_prior import DRIFT_M
from ripemap_atlas.alignment.reconstruction import Reconstruction
from ripemap_atlas.alignment.registration import Registration
from ripemap_atlas.alignment.take_offs import levels_on_one_datum, take_offs
from ripemap_atlas.alignment.tie_points import likely_pairs
from ripemap_atlas.alignment.yaw_errors import find_yaw_errors
from ripemap_atlas.geometry.arrays import Floats
from ripemap_atlas.geometry.camera import Camera
from ripemap_atlas.geometry.fruit_height import over_ground_by_fruit_size
from ripemap_atlas.geometry.terrain import Plane
from ripemap_atlas.orchard.trees import Orchard
from ripemap_atlas.records import Correction, Doubt, Measured
from ripemap_schemas.photo import PhotoTags

# This height is tried first where neither the tags nor the fruit give one.
USUAL_HEIGHT_M = 15.0
TIED_SIGMA_DEG = 0.15
PIN_SIGMA_M = 0.1
# A point this far above the ground is taken for part of a tree.
CANOPY_ABOVE_M = 0.6
# Foliage is less sure to gather on the trunks, so it is used only to make up this many points.
ENOUGH_FRUIT = 120
CANOPY_TOP_QUANTILE, FEWEST_FOR_CANOPY = 0.98, 30

TiesOf = Callable[[Sequence[tuple[int, int]]], Iterable[Floats]]


class FlownPhoto(NamedTuple):
    """A photo of a flight: its tags, their camera in the map's frame, and its fruit."""

    name: str
    tags: PhotoTags
    camera: Camera
    detections: Detections
    fruit_mm: float | None


class Pin(NamedTuple):
    """A user's control point: a photo's pixel (x, y) shows the ground at `xy`, in metres."""

    photo: int
    pixel: tuple[float, float]
    xy: Floats


class AlignedPhoto(NamedTuple):
    """What alignment found for one photo."""

    correction: Correction
    landmarks: np.ndarray
    """The `LANDMARK` of each of its detections."""


class FlightAligner:
    """Aligns one flight, whose photos are in time order.

    `ties_of` gives the (N, 4) tie points of pairs of photos, by their indices.
    """

    _model: Reconstruction
    _alleys: AlleyTrack

    def __init__(
        self,
        photos: Sequence[FlownPhoto],
        ties_of: TiesOf,
        orchard: Orchard | None,
        pins: Sequence[Pin] = (),
    ) -> None:
        self._photos, self._ties_of, self._orchard, self._pins = photos, ties_of, orchard, pins
        self._take_off = take_offs([photo.tags for photo in photos])
        self._ties: dict[tuple[int, int], Floats] = {}

    def align(self) -> list[AlignedPhoto]:
        """Reconstruct and register the flight, and give each photo's result in order."""
        self._model = model = self._reconstruct()
        if self._pins:
            model.adjust(self._pin_anchors(), TOLERANCES[-3:])
        found: Sequence[Registration | None] = [None] * len(self._photos)
        if self._orchard:
            registered, anchors = fit_to_map(self._orchard, self._measured_photos())
            if len(anchors.camera):
                found = registered
                both = zip(anchors, self._pin_anchors(), strict=True)
                model.anchor(Anchors._make(map(np.concatenate, both)), TOLERANCES[-2:])

        structure = model.structure(model.fruit)
        landmarks = landmarks_by_photo(
            model.cameras,
            [photo.detections for photo in self._photos],
            model.overlaps,
            model.fruit,
            structure,
            model.above_ground(model.fruit, structure.points),
            model.is_measured,
        )
        canopies = self._canopy_points(structure)
        doubts = find_doubts(landmarks, canopies, model.overlaps, model.group, self._orchard)
        measured = map(self._measured, range(len(canopies)), canopies, doubts)
        corrections = map(self._correction, range(len(canopies)), found, measured)
        return list(map(AlignedPhoto, corrections, landmarks))

    def _reconstruct(self) -> Reconstruction:
        cameras = self._first_guesses()
        self._find_ties(cameras)
        yaw_errors = find_yaw_errors(cameras, self._ties)
        if yaw_errors.any():
            turns = Rotation.from_rotvec(yaw_errors[:, None] * (0, 0, 1)).as_matrix()
            cameras = [
                replace(c, rotation=t @ c.rotation) for c, t in zip(cameras, turns, strict=True)
            ]
            self._find_ties(cameras)
        detections = [photo.detections for photo in self._photos]
        model = Reconstruction(cameras, detections, self._take_off, yaw_errors != 0)
        model.tie(self._ties)
        # Where the ground is not where it was guessed to be, other photos overlap.
        ratios = [
            new.range_m / old.range_m for new, old in zip(model.cameras, cameras, strict=True)
        ]
        if np.abs(np.log(ratios)).mean() > 0.25 and self._find_ties(model.cameras):
            model.tie(self._ties)
        model.track_fruit()
        return model

    def _first_guesses(self) -> list[Camera]:
        """Give the cameras with their heights on one datum, over the likeliest ground."""
        tagged = np.array([photo.camera.position for photo in self._photos])
        tags = [photo.tags for photo in self._photos]
        tagged[:, 2] = levels_on_one_datum(tags, self._take_off, tagged[:, 2])
        cameras = []
        for photo, position in zip(self._photos, tagged, strict=True):
            camera = replace(photo.camera, position=position)
            fruit = photo.detections.fruit[: photo.detections.confident]
            if by_fruit := over_ground_by_fruit_size(camera, fruit, photo.fruit_mm):
                camera = replace(camera, terrain=by_fruit.terrain)
            elif camera.height_m <= 0:
                camera = replace(camera, terrain=Plane.level_at(position[2] - USUAL_HEIGHT_M))
            cameras.append(camera)
        self._alleys = self._follow_alleys(cameras)
        return [
            replace(camera, position=camera.position + np.append(shift, 0))
            for camera, shift in zip(cameras, self._alleys.shift, strict=True)
        ]

    def _follow_alleys(self, cameras: Sequence[Camera]) -> AlleyTrack:
        """Match the cameras that are below the treetops to alleys, and leave the others alone."""
        track = np.array([camera.position[:2] for camera in cameras])
        found = AlleyTrack(np.zeros_like(track), np.zeros_like(track), np.ones(len(track)))
        if self._orchard:
            # RTK already knows where in its alley the camera is.
            low = np.array(
                [c.height_m < self._orchard.tallest_m and c.sigma_m > DRIFT_M for c in cameras]
            )
            if low.any():
                sigma_m = float(np.median([camera.sigma_m for camera in cameras]))
                for whole, part in zip(
                    found, follow_alleys(self._orchard, track[low], sigma_m), strict=True
                ):
                    whole[low] = part
        return found

    def _find_ties(self, cameras: Sequence[Camera]) -> bool:
        """Add the tie points of the pairs that these cameras suggest. Says whether any were new."""
        pairs = [pair for pair in likely_pairs(cameras) if pair not in self._ties]
        found = list(self._ties_of(pairs))
        self._ties |= zip(pairs, found, strict=True)
        return any(map(len, found))

    def _pin_anchors(self) -> Anchors:
        cameras = self._model.cameras
        points = np.reshape(
            [cameras[pin.photo].on_ground(np.array([pin.pixel])) for pin in self._pins], (-1, 3)
        )
        anchors = Anchors(
            np.array([pin.photo for pin in self._pins], np.intp),
            points,
            np.reshape([pin.xy for pin in self._pins], (-1, 2)),
            np.full(len(points), PIN_SIGMA_M),
        )
        return Anchors(*(each[np.isfinite(points[:, 0])] for each in anchors))

    def _canopy_points(self, fruit_structure: Structure) -> list[Floats]:
        """Give the (N, 3) hanging fruit that each photo observes, with foliage if it is few."""
        model, by_kind = self._model, []
        for tracks, structure in (
            (model.fruit, fruit_structure),
            (model.ties, model.tie_structure),
        ):
            high = model.above_ground(tracks, structure.points) > CANOPY_ABOVE_M
            seen = np.flatnonzero((high & model.is_usable(tracks, structure))[tracks.track])
            seen = seen[np.argsort(tracks.camera[seen], kind="stable")]
            ends = np.searchsorted(tracks.camera[seen], range(1, len(model.cameras)))
            by_kind.append(np.split(structure.points[tracks.track[seen]], ends))
        return [
            fruit if len(fruit) >= ENOUGH_FRUIT else np.concatenate([fruit, foliage])
            for fruit, foliage in zip(*by_kind, strict=True)
        ]

    def _measured_photos(self) -> list[MeasuredPhoto]:
        model, pinned = self._model, {pin.photo for pin in self._pins}
        return [
            MeasuredPhoto(
                model.cameras[n],
                points,
                model.overlaps.views[n],
                model.group[n],
                self._take_off[n],
                n in pinned,
                self._alleys.across[n] if self._alleys.across[n].any() else None,
            )
            for n, points in enumerate(self._canopy_points(model.structure(model.fruit)))
        ]

    def _measured(self, n: int, canopy: Floats, doubt: Doubt | None) -> Measured | None:
        """Give what was measured around photo `n`, whose (N, 3) points on trees are `canopy`."""
        if not self._model.is_measured[n]:
            return None
        camera, group = self._model.cameras[n], self._model.group
        (level,), (slope,) = camera.terrain.heights_and_slopes(camera.position[None, :2])
        above = camera.terrain.above(canopy)
        top = np.quantile(above, CANOPY_TOP_QUANTILE) if len(above) >= FEWEST_FOR_CANOPY else None
        members = np.flatnonzero(group == group[n])
        first, last = (self._photos[members[end]].name for end in (0, -1))
        return Measured(
            group=f"{first} {last} {len(members)}",
            height_m=round(camera.position[2] - level, 3),
            slope=slope.round(4).tolist(),
            canopy_m=top and round(top, 2),
            is_distinct=self._model.overlaps.is_distinct[n],
            doubt=doubt,
        )

    def _correction(
        self, n: int, found: Registration | None, measured: Measured | None
    ) -> Correction:
        """Express photo `n`'s adjusted camera as a correction to its tags, with its confidence."""
        tagged, camera, tied_to = (
            self._photos[n].camera,
            self._model.cameras[n],
            self._model.tied_to[n],
        )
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
            sigma_deg=TIED_SIGMA_DEG if tied_to else tagged.sigma_deg,
            tree_confidence=tree_confidence,
            row_confidence=row_confidence,
            tied_to=int(tied_to),
            lens=camera.lens if camera.lens != tagged.lens else None,
            measured=measured,
        )
