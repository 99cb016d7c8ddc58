"""Hold all of a flight's detections as rays, and match those of two photos by their geometry.

The constants are judgements.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ripemap_atlas.alignment.tracks import Tracks
from ripemap_atlas.geometry.arrays import Floats, Indices
from ripemap_atlas.geometry.camera import Camera

LEAST_PARALLAX = 0.05
MOST_CANDIDATES_PER_FRUIT = 100
# The heights above the ground between which fruit is sought.
LOWEST_M, HIGHEST_M = -0.7, 7.0
# The standard deviations between two detections of one fruit: log size, and ripeness.
SIZE_SIGMA, RIPENESS_SIGMA = 0.2, 0.1


class Detections(NamedTuple):
    """One photo's (N, 5) fruit: x, y, radius, score and ripeness.

    The first `confident` are detections proper. The rest are faint, and may only confirm one.
    """

    fruit: Floats
    confident: int


def observed(detections: Sequence[Detections], tracks: Tracks) -> Floats:
    """Give the (M, 5) detection of each observation of some tracks of fruit."""
    starts = np.cumsum([0, *(len(each.fruit) for each in detections)])
    every = np.concatenate([each.fruit for each in detections])
    return every[starts[tracks.camera] + tracks.source]


class FruitRays:
    """A flight's detections, numbered through all its photos, as some cameras see them.

    `plane` and `radius` are measured on the undistorted image plane, at depth 1.
    """

    def __init__(self, cameras: Sequence[Camera], detections: Sequence[Detections]) -> None:
        self.cameras = cameras
        self.positions = np.array([camera.position for camera in cameras])
        self.rotations = np.array([camera.rotation for camera in cameras])
        counts = [len(each.fruit) for each in detections]
        self._starts = np.cumsum([0, *counts])
        self.photo = np.repeat(np.arange(len(cameras)), counts)
        self._source = np.arange(len(self.photo)) - self._starts[self.photo]
        self.is_faint = self._source >= np.array([d.confident for d in detections])[self.photo]
        fruit = np.concatenate([each.fruit for each in detections])
        self._pixels, self.ripeness = fruit[:, :2], fruit[:, 4]
        rays = [c.camera_rays(d.fruit[:, :2]) for c, d in zip(cameras, detections, strict=True)]
        self.plane = np.concatenate([own[:, :2] for own in rays])
        self._rays = np.concatenate(
            [own @ r.T for own, r in zip(rays, self.rotations, strict=True)]
        )
        self.radius = fruit[:, 2] / np.array([c.lens.focal_x for c in cameras])[self.photo]
        by_photo = np.split(self.radius, self._starts[1:-1])
        self._usual_radius = np.array([np.median(own) if len(own) else 1 for own in by_photo])

    def sigma(self, sigma_radii: float) -> Floats:
        """Turn an error in fruit radii into one on each photo's image plane."""
        return sigma_radii * self._usual_radius

    def of_photo(self, photo: int) -> Indices:
        return np.arange(*self._starts[photo : photo + 2])

    def of_tracks(self, tracks: Tracks) -> Indices:
        return self._starts[tracks.camera] + tracks.source

    def tracks(self, label: Indices, detections: Indices) -> Tracks:
        """Make tracks of the detections that share a label."""
        own = detections
        return Tracks.of(label, self.photo[own], self._pixels[own], self._source[own])

    def rays(self, detections: Indices) -> Floats:
        """Give the (N, 3) rays of depth 1, in world axes, of some detections."""
        return self._rays[detections]

    def unlikeness(self, ours: Indices, theirs: Indices, depth_ratio: Floats) -> Floats:
        """Give the squared difference in size and ripeness, in standard deviations."""
        size = np.log(self.radius[ours] * depth_ratio / self.radius[theirs]) / SIZE_SIGMA
        return size**2 + ((self.ripeness[ours] - self.ripeness[theirs]) / RIPENESS_SIGMA) ** 2

    def matches(
        self, seeds: Indices, partners: Iterable[Indices], sigma_radii: float
    ) -> Iterator[tuple[Indices, Indices, Floats]]:
        """Pair one photo's detections with those of each partner that look alike and meet them.

        Yields each pair's index into `seeds`, in order, its other detection, and the seed's depth.
        """
        photo, rays = self.photo[seeds[0]], self.rays(seeds)
        camera, tolerance = self.cameras[photo], 2.5 * self.sigma(sigma_radii)[photo]
        near, far = (camera.terrain.reach(camera.position, rays, z) for z in (HIGHEST_M, LOWEST_M))
        near, far = np.nan_to_num(near), np.fmin(far, 4 * camera.range_m)
        for others in partners:
            baseline = self.positions[self.photo[others[0]] if len(others) else photo]
            a, b, depth, their_depth = _epipolar_matches(
                baseline - camera.position, rays, self.rays(others), tolerance
            )
            within = np.flatnonzero((depth > near[a]) & (depth < far[a]))
            a, b, depth = a[within], others[b[within]], depth[within]
            alike = self.unlikeness(seeds[a], b, depth / their_depth[within]) < 9
            yield a[alike], b[alike], depth[alike]


def _epipolar_matches(
    baseline: Floats, ours: Floats, theirs: Floats, tolerance: float
) -> tuple[Indices, Indices, Floats, Floats]:
    """List the pairs of two cameras' (N, 3) rays that meet, with the depth along each ray.

    Two rays meet only if they lie in one epipolar plane, and so have the same angle about the
    baseline. Sorting by that angle finds the matches without trying every pair.
    """
    length = np.linalg.norm(baseline) + 1e-9
    forward = baseline / length
    first = np.cross(forward, ours.mean(axis=0) + 1e-3)
    first /= np.linalg.norm(first) + 1e-12
    axes = np.column_stack([np.cross(first, forward), first, forward])
    ours, theirs = ours @ axes, theirs @ axes
    our_angle, their_angle = (np.arctan2(rays[:, 1], rays[:, 0]) for rays in (ours, theirs))
    our_radial, their_radial = (np.hypot(rays[:, 0], rays[:, 1]) + 1e-9 for rays in (ours, theirs))
    order = np.argsort(their_angle, kind="stable")
    low, high = (
        np.searchsorted(their_angle[order], our_angle + sign * tolerance / our_radial)
        for sign in (-1, 1)
    )
    counts = np.minimum(high - low, MOST_CANDIDATES_PER_FRUIT)
    a, b = expand_ranges(low, counts)
    b = order[b]
    parallax = (ours[:, 2] / our_radial)[a] - (theirs[:, 2] / their_radial)[b]
    meet = parallax > LEAST_PARALLAX
    a, b, from_baseline = a[meet], b[meet], length / parallax[meet]
    return a, b, from_baseline / our_radial[a], from_baseline / their_radial[b]


def expand_ranges(starts: Indices, counts: Indices) -> tuple[Indices, Indices]:
    """List every member of some ranges, as the number of its range and itself.

    >>> [each.tolist() for each in expand_ranges(np.array([5, 0]), np.array([2, 1]))]
    [[0, 0, 1], [5, 6, 0]]
    """
    which = np.repeat(np.arange(len(starts)), counts)
    return which, np.arange(len(which)) + (starts - np.cumsum(counts) + counts)[which]
