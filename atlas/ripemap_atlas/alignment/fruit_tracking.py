"""Link the detections of a flight into tracks, one for each fruit.

Fruit looks too alike for descriptors, so it is matched by geometry (Liu and others, 2019). Two
detections whose rays meet are a hypothesis, which is then projected into all the other photos. Its
score is the log likelihood ratio of what is found there, against detections that lie there by
chance. Clear tracks claim their detections first, which leaves few for the doubtful ones to
confuse. The constants are judgements; docs/accuracy.md gives the results.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ripemap_atlas.alignment.crowding import CROWD_BOUNDS, Crowding
from ripemap_atlas.alignment.detection_index import DetectionIndex
from ripemap_atlas.alignment.fruit_rays import RIPENESS_SIGMA, FruitRays
from ripemap_atlas.alignment.overlaps import Overlaps
from ripemap_atlas.alignment.tracks import Tracks, triangulate
from ripemap_atlas.geometry.arrays import Flags, Floats, Indices

# Hypotheses come from this many photos, whose baselines are nearest to this share of the range.
PARTNERS, BEST_BASELINE = 5, 0.3
# How much likelier a true match is than a chance one to look just the same.
LIKENESS_ODDS = 2.0
# The chance that another photo from the same side finds a fruit, and the share of that for which
# it finds it only faintly.
FOUND_AGAIN, FAINT_SHARE = 0.65, 0.4
# Hidden fruit is missed in many views together, so a miss counts for less than its chance says.
MISS_SCORE = -0.5
# A hypothesis is free to choose its depth, which costs it this much.
DEPTH_SCORE = -4.0
# How far short a hypothesis may fall, and still be triangulated again and rescored.
SECOND_TRY_SCORE = 1.0
# The squared standard deviations of place and colour within which a track takes a detection.
WORST_EXTENSION = 12.0
# The errors of a match that are tried, in fruit radii, and the sample that they are tried on.
SIGMAS_RADII = (0.28, 0.38, 0.52, 0.7)
# Too narrow an error splits tracks, so the widest with this share of the best evidence is taken.
NEARLY_BEST = 0.985
# Chance matches grow with the error, so evidence that gains this much even at the widest is theirs.
CHANCE_GAIN = 1.04
SAMPLE_PHOTOS, SAMPLE_SEEDS = 4, 250
DENSITY_BLOCK_RADII = 7.0
INDEXES_KEPT = 64


class _Matches(NamedTuple):
    """What V photos show at H points, as (V, H) arrays."""

    detection: np.ndarray
    """-1 where there is none."""
    score: np.ndarray


class FruitTracker:
    """Links one flight's detections, in steps that each add to the tracks so far.

    `sigma_radii` is a match's usual error, in fruit radii.
    """

    def __init__(self, fruit: FruitRays, overlaps: Overlaps, sigma_radii: float) -> None:
        self._fruit, self._overlaps = fruit, overlaps
        self._sigma_radii, self._sigma = sigma_radii, fruit.sigma(sigma_radii)
        # With wider errors there are fewer distinct depths to choose from.
        self._depth_score = DEPTH_SCORE + np.log(sigma_radii / SIGMAS_RADII[0])
        self._corners = np.array([camera.half_view for camera in fruit.cameras], np.float32)
        self._density = np.ones(len(fruit.photo))
        self._label = np.full(len(fruit.photo), -1)
        self._index_of = lru_cache(INDEXES_KEPT)(self._make_index)

    def link(self, least_score: float, fewest_views: int, among: Floats | None = None) -> Tracks:
        """Link what is still unclaimed and scores well enough, and give all tracks so far.

        `among` is (N, 3) fruit that is already known, near which more is likely.
        """
        self._index_of.cache_clear()
        crowding = Crowding(among)
        for photo in np.flatnonzero(self._overlaps.is_distinct).tolist():
            self._link_from(photo, least_score, fewest_views, crowding)
        return self._tracks()

    def extend(self, tracks: Tracks, points: Floats) -> Tracks:
        """Add to the tracks so far the unclaimed detections that their (N, 3) points fall on.

        A half-hidden fruit looks too unlike itself to count as evidence, but it is the same fruit.
        """
        self._index_of.cache_clear()
        members = self._fruit.of_tracks(tracks)
        first, ripeness = (
            members[tracks.starts],
            tracks.sums(self._fruit.ripeness[members]) / tracks.lengths,
        )
        seen_by = tracks.incidence(len(self._corners)).T.tocsr()
        for photo, views in enumerate(self._overlaps.views):
            own = np.setdiff1d(seen_by[views].indices, seen_by[[photo]].indices)
            local = (points[own] - self._fruit.positions[photo]) @ self._fruit.rotations[photo]
            plane = local[:, :2] / np.maximum(local[:, 2:], 1e-3)
            found = self._index_of(photo).nearest(*plane.T)
            own, plane, found = (each[found >= 0] for each in (own, plane, found))
            misfit = np.square((plane - self._fruit.plane[found]) / self._sigma[photo]).sum(axis=1)
            misfit += ((ripeness[own] - self._fruit.ripeness[found]) / RIPENESS_SIGMA) ** 2
            # The best fit is written last.
            order = np.argsort(-misfit, kind="stable")[(misfit >= WORST_EXTENSION).sum() :]
            self._label[found[order]] = self._label[first[own[order]]]
        return self._tracks()

    def evidence(self, photos: Indices) -> float:
        """Give the log likelihood ratio of a sample of some photos' detections, linking none."""
        total = 0.0
        for photo in photos.tolist():
            if not len(seeds := self._seeds(photo)):
                continue
            sample = seeds[:: 1 + len(seeds) // SAMPLE_SEEDS]
            seeds, points = self._hypotheses(photo, sample)
            scores = self._look(photo, seeds, points, self._overlaps.views[photo]).score.sum(axis=0)
            odds = np.exp(scores.astype(float) + self._depth_score)
            total += np.log1p(np.bincount(np.unique(seeds, return_inverse=True)[1], odds)).sum()
        return total

    def _seeds(self, photo: int) -> Indices:
        own = self._unclaimed(photo)
        return own[~self._fruit.is_faint[own]]

    def _tracks(self) -> Tracks:
        linked = np.flatnonzero(self._label >= 0)
        return self._fruit.tracks(self._label[linked], linked)

    def _unclaimed(self, photo: int) -> Indices:
        own = self._fruit.of_photo(photo)
        return own[self._label[own] < 0]

    def _make_index(self, photo: int) -> DetectionIndex:
        """Index a photo's unclaimed detections, and note how dense they are around each."""
        own = self._unclaimed(photo)
        sigma = self._sigma[photo]
        block = DENSITY_BLOCK_RADII * sigma / self._sigma_radii
        index = DetectionIndex(self._fruit.plane[own], own, 1.25 * sigma, block)
        self._density[own] = index.density
        return index

    def _link_from(
        self, photo: int, least_score: float, fewest_views: int, crowding: Crowding
    ) -> None:
        """Start a track from each of a photo's unclaimed detections that scores well enough."""
        seeds, views = self._seeds(photo), self._overlaps.views[photo]
        if not len(seeds) or not len(views):
            return
        seeds, points = self._hypotheses(photo, seeds)
        matches = self._look(photo, seeds, points, views)
        # A point from two photos misses in far ones, so it is given a second try from all it met.
        surplus = (
            matches.score.sum(axis=0) + self._depth_score - min(least_score, 0) + SECOND_TRY_SCORE
        )
        hopeful = np.flatnonzero(surplus > -CROWD_BOUNDS[1])
        surplus[hopeful] += crowding.scores(points[hopeful])
        order = hopeful[np.lexsort((-surplus[hopeful], seeds[hopeful]))]
        best = order[np.unique(seeds[order], return_index=True)[1]]
        best = best[(surplus[best] > 0) & (matches.detection[:, best] >= 0).any(axis=0)]
        seeds, points = (
            seeds[best],
            self._refine(seeds[best], points[best], matches.detection[:, best]),
        )
        matches = self._look(photo, seeds, points, views)
        _keep_best_claims(matches)
        scores = matches.score.sum(axis=0) + crowding.scores(points) + self._depth_score
        found_by = (matches.detection >= 0).sum(axis=0)
        kept = (scores > least_score) & (found_by + 1 >= fewest_views)
        claimed, labels = np.broadcast_arrays(matches.detection[:, kept], seeds[kept])
        self._label[seeds[kept]] = seeds[kept]
        self._label[claimed[claimed >= 0]] = labels[claimed >= 0]

    def _hypotheses(self, photo: int, seeds: Indices) -> tuple[Indices, Floats]:
        """Match seeds in a few other photos, and give each match's seed and (H, 3) point."""
        fruit, views = self._fruit, self._overlaps.views[photo]
        camera = fruit.cameras[photo]
        baselines = np.linalg.norm(fruit.positions[views] - camera.position, axis=1)
        misfit = np.abs(np.log((baselines + 1e-6) / (BEST_BASELINE * camera.range_m)))
        partners = views[np.argsort(misfit, kind="stable")[:PARTNERS]].tolist()
        found = fruit.matches(seeds, map(self._unclaimed, partners), self._sigma_radii)
        a, _, depth = map(np.concatenate, zip(*found, strict=True))
        return seeds[a], camera.position + depth[:, None] * fruit.rays(seeds)[a]

    def _look(self, photo: int, seeds: Indices, points: Floats, views: Indices) -> _Matches:
        """Project the (H, 3) points of some seeds into other photos, and score what is there."""
        origin, axis = self._fruit.positions[photo], self._fruit.rotations[photo, :, 2]
        arms = (points - origin).astype(np.float32)
        to_camera = self._fruit.rotations[views].transpose(0, 2, 1)
        local = to_camera.astype(np.float32) @ arms.T
        local += (to_camera @ (origin - self._fruit.positions[views])[..., None]).astype(np.float32)
        depth = np.maximum(local[:, 2], 1e-3)
        x, y = local[:, 0] / depth, local[:, 1] / depth
        in_frame = (np.abs(x) < self._corners[views, :1]) & (np.abs(y) < self._corners[views, 1:])
        same_side = self._fruit.rotations[views, :, 2] @ axis > 0.5
        score = (in_frame & same_side[:, None]) * np.float32(MISS_SCORE)
        detection = np.full(x.shape, -1, np.int32)
        for n in np.flatnonzero(in_frame.any(axis=1)).tolist():
            detection[n] = self._index_of(int(views[n])).nearest(x[n], y[n])

        view, point = hits = np.nonzero(detection >= 0)
        found, variance = detection[hits], self._sigma[views[view]] ** 2
        squared = (x[hits] - self._fruit.plane[found, 0]) ** 2 + (
            y[hits] - self._fruit.plane[found, 1]
        ) ** 2
        unlikeness = self._fruit.unlikeness(seeds[point], found, (arms @ axis)[point] / depth[hits])
        # Both errors follow Student's t with four degrees of freedom, as wind and leaves add tails.
        odds = ((1 + squared / variance / 4) * (1 + unlikeness / 4)) ** -3
        odds *= LIKENESS_ODDS / (2 * np.pi * variance * self._density[found])
        odds *= np.where(self._fruit.is_faint[found], FAINT_SHARE, 1) * (self._label[found] < 0)
        chance = np.where(same_side[view], FOUND_AGAIN, FOUND_AGAIN / 2)
        is_match = odds > 0.7
        detection[hits] = np.where(is_match, found, -1)
        gain = np.log(1 - chance + chance * odds)
        score[hits] = np.where(is_match, gain, score[hits])
        return _Matches(detection, score)

    def _refine(self, seeds: Indices, points: Floats, matched: np.ndarray) -> Floats:
        """Triangulate each seed's point again, from all of its (V, H) matched detections."""
        fruit, members = self._fruit, np.column_stack([seeds, matched.T])
        tracks = fruit.tracks(np.nonzero(members >= 0)[0], members[members >= 0])
        origins, axes = fruit.positions[tracks.camera], fruit.rotations[tracks.camera, :, 2]
        depths = np.einsum("ma,ma->m", points[tracks.track] - origins, axes)
        guesses = origins + depths[:, None] * fruit.rays(fruit.of_tracks(tracks))
        return triangulate(tracks, origins, guesses, self._sigma[tracks.camera] ** -2)[0]


def best_tracker(fruit: FruitRays, overlaps: Overlaps) -> FruitTracker:
    """Make the tracker whose error best explains the detections, since wind and poses vary.

    The errors of finished tracks cannot tell, because a tracker keeps only what fits it.
    """
    has_views = [len(views) > 0 for views in overlaps.views]
    photos = np.flatnonzero(overlaps.is_distinct & has_views)
    step = 1 + len(photos) // SAMPLE_PHOTOS
    sample = photos[step // 2 :: step]
    trackers, evidence = [], []
    for sigma_radii in SIGMAS_RADII:
        trackers.append(FruitTracker(fruit, overlaps, sigma_radii))
        evidence.append(trackers[-1].evidence(sample))
        if evidence[-1] < NEARLY_BEST * max(evidence):
            return trackers[-2]
    return trackers[0 if evidence[-1] > CHANCE_GAIN * evidence[-2] else -1]


def _keep_best_claims(matches: _Matches) -> None:
    """Leave each detection only to the best-scoring of the points that matched it."""
    view, point = np.nonzero(matches.detection >= 0)
    order = np.argsort(-matches.score.sum(axis=0)[point], kind="stable")
    lost: Flags = np.ones(len(order), bool)
    lost[order[np.unique(matches.detection[view, point][order], return_index=True)[1]]] = False
    matches.detection[view[lost], point[lost]] = -1
    matches.score[view[lost], point[lost]] = MISS_SCORE
