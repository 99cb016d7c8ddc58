"""Reconstruct a flight by structure from motion: its cameras, its ground and its fruit.

Tie points give the first poses, and the fruit that is then tracked refines them. It needs no map.
The constants are judgements; docs/accuracy.md gives the results.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from ripemap_atlas.alignment.bundle_adjustment import (
    TOLERANCES,
    Anchors,
    BundleAdjustment,
    Structure,
)
from ripemap_atlas.alignment.fruit_rays import Detections, FruitRays, observed
from ripemap_atlas.alignment.fruit_tracking import FruitTracker, best_tracker
from ripemap_atlas.alignment.ground import measure_ground
from ripemap_atlas.alignment.joining import joins
from ripemap_atlas.alignment.landmarks import split_tracks
from ripemap_atlas.alignment.overlaps import find_overlaps
from ripemap_atlas.alignment.pose_prior import DRIFT_M
from ripemap_atlas.alignment.tie_points import Ties
from ripemap_atlas.alignment.tracks import Tracks, chain_ties
from ripemap_atlas.alignment.triplets import triplet_tracks
from ripemap_atlas.geometry.arrays import Flags, Floats, Indices
from ripemap_atlas.geometry.camera import Camera
from ripemap_atlas.geometry.terrain import Plane, Terrain

# The most tracks that the bundle adjustment uses for each span of photos.
TIES_PER_SPAN, FRUIT_PER_SPAN, JOINS_PER_SPAN = 20, 4, 3
# An observation fits if it is within this many radians. Two photos are tied by this many that do.
INLIER_ERROR, FEWEST_INLIERS = 4 * TOLERANCES[-1], 8
# A point is used for the ground and the canopy if its error is under this share of the range.
WIDEST_SIGMA = 0.02
# The error of a lens or a gimbal moves a group by up to this share of the range.
GROUP_OFFSET = 0.07
# The least score of a track at the first try, and then of a clear one and of any.
FIRST_SCORE, CLEAR_SCORE, LEAST_SCORE = 0.0, 3.0, -1.0
# GPS gives a group's scale as if from two fixes this far apart.
SCALE_BASE_M = 20.0
# Better poses give more tracks, so groups that did not join are tried again.
MOST_ROUNDS = 2
# Split tracks are merged pair by pair, until under this share of them is.
MERGING_ROUNDS, FEW_SPLITS = 4, 0.05
# A surface is the canopy, and not the ground, if over this share of the fruit is this far under it.
MOST_UNDERGROUND, UNDERGROUND_M = 0.15, 0.25
FOOTPRINT_GRID = np.dstack(np.meshgrid(*[np.linspace(0.15, 0.85, 3)] * 2)).reshape(-1, 2)


class Reconstruction:
    """One flight's cameras, ground and tracks, which each step improves.

    `group` numbers the sets of photos that are tied together, and `tied_to` counts each photo's
    ties. Each group has its own ground, since the heights of two groups need not agree.
    """

    def __init__(
        self,
        cameras: Sequence[Camera],
        detections: Sequence[Detections],
        take_off: Indices,
        turned: Flags,
    ) -> None:
        self.cameras, self._detections, self._take_off = list(cameras), detections, take_off
        self._bundle = BundleAdjustment(cameras, take_off, turned)
        self.ties = self.fruit = self._adjusted = chain_ties({})
        self.group, self.tied_to = np.arange(len(cameras)), np.zeros(len(cameras), np.intp)
        self._grounds: dict[int, Terrain] = {}
        self._counts = np.array([each.confident for each in detections])
        self.overlaps = find_overlaps(cameras, self.group, self._counts)

    def tie(self, ties: Ties) -> None:
        """Adjust the cameras to the tie points of pairs of photos."""
        self.ties = chain_ties(ties)
        self._adjusted = self.ties.thinned(TIES_PER_SPAN)
        self.adjust(None, TOLERANCES)

    def track_fruit(self) -> None:
        """Refine the cameras by the fruit, and then track all of it."""
        tied = self._adjusted
        # Faint detections would double the work, and the cameras need only the clearest tracks.
        confident = [each._replace(fruit=each.fruit[: each.confident]) for each in self._detections]
        rays = FruitRays(self.cameras, confident)
        usable = np.where(self.overlaps.is_distinct, self.group, -1)
        triplets = [triplet_tracks(rays, np.flatnonzero(usable == n)) for n in self._grounds]
        if any(map(len, triplets)):
            self._adjusted = Tracks.joined([tied, *triplets])
            self.adjust(None, TOLERANCES[1:-1])
        for _ in range(MOST_ROUNDS):
            self.fruit = self._tracker(confident).link(FIRST_SCORE, 3)
            if not len(self.fruit):
                return
            self._adjust_to_fruit(tied)
            if len(self._grounds) <= 1:
                break

        tracker = self._tracker(self._detections)
        clear = tracker.link(CLEAR_SCORE, 3, self.structure(self.fruit).points)
        tracker.extend(clear, points := self.structure(clear).points)
        tracks = tracker.link(LEAST_SCORE, 2, points)
        for _ in range(MERGING_ROUNDS):
            pairs = split_tracks(tracks, self.structure(tracks).points, len(self.cameras))
            self.fruit = tracks = tracks.merged(pairs)
            if len(pairs) < FEW_SPLITS * len(tracks):
                break

    def _adjust_to_fruit(self, tied: Tracks) -> None:
        """Adjust to the tie points and the tracked fruit, joining the groups that share some."""
        cloud = self._cloud(self.structure(self.fruit))
        pairs = joins(cloud, self._group_of(self.fruit), self._reach_m)
        joined = self.fruit.merged(pairs, only=True).thinned(JOINS_PER_SPAN)
        self._adjusted = Tracks.joined([tied, self.fruit.thinned(FRUIT_PER_SPAN), joined])
        self.adjust(None, TOLERANCES[:-1] if len(joined) else TOLERANCES[-3:])

    def anchor(self, anchors: Anchors, tolerances: Sequence[float]) -> None:
        """Adjust with anchors, after scaling each group to fit its own.

        An anchor keeps its distance from its camera, so the adjustment alone would resist scaling.
        """
        points, positions = anchors.points.copy(), np.array([c.position for c in self.cameras])
        for n in np.unique(self.group[anchors.camera]).tolist():
            own, members = self.group[anchors.camera] == n, np.flatnonzero(self.group == n)
            centre = points[own].mean(axis=0)
            arms = (points[own] - centre)[:, :2] / anchors.sigma_m[own, None]
            errors = anchors.places[own] - points[own, :2]
            errors = (errors - errors.mean(axis=0)) / anchors.sigma_m[own, None]
            prior = min(self.cameras[members[0]].sigma_m, DRIFT_M) / SCALE_BASE_M
            growth = (arms * errors).sum() / (np.square(arms).sum() + prior**-2)
            points[own] += growth * (points[own] - centre)
            self._bundle.move(members, growth * (positions[members] - centre))
        self.adjust(anchors._replace(points=points), tolerances)

    def adjust(self, anchors: Anchors | None, tolerances: Sequence[float]) -> None:
        """Run the bundle adjustment, and then renew the cameras, their groups and the ground."""
        self._bundle.fit(self._adjusted, anchors, tolerances)
        self.cameras = self._bundle.cameras()
        self.tie_structure = structure = self.structure(self.ties)
        adjusted = self.structure(self._adjusted)
        fitting = self._adjusted.where(adjusted.errors < INLIER_ERROR)
        seen_by = fitting.incidence(len(self.cameras))
        links = (seen_by.T @ seen_by) >= FEWEST_INLIERS
        self.tied_to = np.maximum(np.diff(links.tocsr().indptr) - 1, 0)
        self.group = connected_components(links)[1]

        usable, group = self.is_usable(self.ties, structure), self._group_of(self.ties)
        is_fruit = self._adjusted.source[self._adjusted.starts] >= 0
        fruit_group = np.where(is_fruit, self._group_of(self._adjusted), -1)
        self._grounds = {}
        for n in np.unique(self.group[self.tied_to > 0]).tolist():
            members = np.flatnonzero(self.group == n)
            range_m = float(np.median([self.cameras[k].range_m for k in members]))
            ground = measure_ground(structure.points[usable & (group == n)], range_m)
            fruit = adjusted.points[fruit_group == n]
            if ground and (ground.above(fruit) < -UNDERGROUND_M).sum() <= MOST_UNDERGROUND * len(
                fruit
            ):
                self._grounds[n] = ground
                for k in members:
                    self.cameras[k] = _over_ground(self.cameras[k], ground)
        self._bundle.set_ranges(np.array([camera.range_m for camera in self.cameras]))
        # Photos whose ground is unknown are left out of the tracking.
        alone = self.group.max() + 1 + np.arange(len(self.group))
        tracked_in = np.where(self.is_measured, self.group, alone)
        self.overlaps = find_overlaps(self.cameras, tracked_in, self._counts)

    @property
    def is_measured(self) -> Flags:
        """Which photos are tied to others, over ground that was measured."""
        return np.isin(self.group, list(self._grounds))

    def structure(self, tracks: Tracks) -> Structure:
        return self._bundle.structure(tracks)

    def is_usable(self, tracks: Tracks, structure: Structure) -> Flags:
        """Say which tracks fit all their observations, and have a well-fixed place."""
        ranges = np.array([camera.range_m for camera in self.cameras])[tracks.camera[tracks.starts]]
        fits = tracks.sums(structure.errors > INLIER_ERROR) == 0
        return fits & (structure.sigma_m < WIDEST_SIGMA * ranges)

    def above_ground(self, tracks: Tracks, points: Floats) -> Floats:
        """Give the height of each track's point above its group's ground; NaN if there is none."""
        above, group = np.full(len(points), np.nan), self._group_of(tracks)
        for n, ground in self._grounds.items():
            above[group == n] = ground.above(points[group == n])
        return above

    def _group_of(self, tracks: Tracks) -> Indices:
        return self.group[tracks.camera[tracks.starts]]

    def _tracker(self, detections: Sequence[Detections]) -> FruitTracker:
        return best_tracker(FruitRays(self.cameras, detections), self.overlaps)

    def _cloud(self, structure: Structure) -> Floats:
        seen = observed(self._detections, self.fruit)
        above = self.above_ground(self.fruit, structure.points)
        ripeness = self.fruit.means(seen[:, 4], seen[:, 3])
        return np.column_stack([structure.points[:, :2], above, ripeness])

    def _reach_m(self, first: int, second: int) -> float:
        """Say how far apart two groups may lie. GPS's bias is shared within a take-off."""
        ours, theirs = (np.flatnonzero(self.group == n) for n in (first, second))
        camera = max((self.cameras[n] for n in (ours[0], theirs[0])), key=lambda c: c.sigma_m)
        shares_bias = np.intersect1d(self._take_off[ours], self._take_off[theirs]).size
        sigma_m = min(camera.sigma_m, DRIFT_M) if shares_bias else min(camera.sigma_m, 2.5)
        return 3 * sigma_m + GROUP_OFFSET * min(camera.range_m, 30)


def _over_ground(camera: Camera, ground: Terrain) -> Camera:
    """Give a camera the plane that best fits the measured ground in its view."""
    rays = camera.rays(FOOTPRINT_GRID * camera.size)
    reach = ground.reach(camera.position, rays)
    near_m = 3 * np.nanmin(reach, initial=50)
    xy = (camera.position + np.fmin(reach, near_m)[:, None] * rays)[:, :2]
    return replace(camera, terrain=Plane.through(np.column_stack([xy, ground.height(xy)])))
