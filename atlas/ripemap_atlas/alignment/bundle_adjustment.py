"""Refine all of a flight's poses and lenses together, by bundle adjustment.

It is a sparse, robust least-squares fit of the tracks' reprojection errors. Each camera has six
unknowns, a shift and a rotation. Each lens has three: its focal length and two radial terms. Each
take-off has seven, for the error that its tags share. Nothing is assumed of the ground.
docs/accuracy.md gives the errors that remain.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial.transform import Rotation

from ripemap_atlas.alignment.pose_prior import prior_rows
from ripemap_atlas.alignment.tracks import Tracks, triangulate
from ripemap_atlas.geometry.arrays import Flags, Floats, Indices
from ripemap_atlas.geometry.camera import Camera
from ripemap_common.cores import in_parallel
from ripemap_schemas.photo import Lens

# A ray's standard deviation at each iteration, in radians. The fit starts tolerant, so that far-off
# cameras are drawn in before outliers lose their weight.
TOLERANCES = (0.05, 0.015, 0.005, 0.002, 0.001, 0.001)
TRACKS_AT_ONCE = 4000
STRAY_SIGMAS, PHOTOS_PER_PRIOR = 2.0, 40
NEAREST_M = 0.3


class Anchors(NamedTuple):
    """Control: each of (N, 3) `points` moves with its camera, and belongs at (N, 2) `places`."""

    camera: Indices
    points: Floats
    places: Floats
    sigma_m: Floats


class Structure(NamedTuple):
    """Triangulated tracks."""

    points: Floats
    """(N, 3), in world axes."""
    sigma_m: Floats
    """(N,): the standard deviation in its least certain direction, roughly."""
    errors: Floats
    """(M,): each observation's reprojection error in radians; infinite behind the camera."""


class _Projection(NamedTuple):
    """Tracks as their cameras see them. Each array has an item for each observation."""

    arms: Floats
    rotations: Floats
    depths: Floats
    plane: Floats
    residuals: Floats
    errors: Floats


class BundleAdjustment:
    """The bundle adjustment of one flight.

    `tagged` are its cameras before adjustment, and `take_off` numbers the take-off of each.
    `turned` says which had a gross error of yaw mended.
    """

    def __init__(self, tagged: Sequence[Camera], take_off: Indices, turned: Flags) -> None:
        self._tagged, count = tagged, len(tagged)
        self._positions = np.array([camera.position for camera in tagged])
        self._rotations = Rotation.from_matrix([camera.rotation for camera in tagged])
        self._ranges = np.array([camera.range_m for camera in tagged])
        names = [f"{camera.size} {camera.lens}" for camera in tagged]
        _, self._first_with_lens, self._lens_of = np.unique(names, True, True)
        lenses = [tagged[n].lens for n in self._first_with_lens]
        self._prior = prior_rows(tagged, take_off, turned, lenses)
        self._unknowns = np.zeros(self._prior.shape[1])
        # An observation depends on nine unknowns: six of its camera and three of that one's lens.
        columns = np.hstack(
            [np.arange(6 * count).reshape(-1, 6), 6 * count + 3 * self._lens_of[:, None] + range(3)]
        )
        self._sharing = sparse.csr_array(
            (np.ones(9 * count), columns.ravel(), np.arange(9 * count + 1)),
            (9 * count, len(self._unknowns)),
        )

    def _poses(self) -> tuple[Floats, Floats]:
        """Give the (N, 3) positions and (N, 3, 3) rotations as adjusted so far."""
        changes = self._unknowns[: 6 * len(self._tagged)].reshape(-1, 6)
        turns = Rotation.from_rotvec(changes[:, 3:])
        return self._positions + changes[:, :3], (turns * self._rotations).as_matrix()

    def _lenses(self) -> list[Lens]:
        changes = self._unknowns[6 * len(self._tagged) :][: 3 * len(self._first_with_lens)]
        return [
            _changed_lens(self._tagged[n].lens, *change)
            for n, change in zip(self._first_with_lens, changes.reshape(-1, 3), strict=True)
        ]

    def cameras(self) -> list[Camera]:
        """Give the cameras with their poses and lenses as adjusted so far."""
        lenses = self._lenses()
        return [
            replace(camera, position=position, rotation=rotation, lens=lenses[lens])
            for camera, lens, position, rotation in zip(
                self._tagged, self._lens_of, *self._poses(), strict=True
            )
        ]

    def set_ranges(self, ranges_m: Floats) -> None:
        """Say how far each camera is from what it shows, for points that have little parallax."""
        self._ranges = ranges_m

    def move(self, cameras: Indices, shifts: Floats) -> None:
        """Add (N, 3) shifts to some cameras, as the start of the next fit."""
        self._unknowns[6 * cameras[:, None] + np.arange(3)] += shifts

    def fit(
        self,
        tracks: Tracks,
        anchors: Anchors | None = None,
        tolerances: Sequence[float] = TOLERANCES,
    ) -> None:
        """Adjust by iteratively reweighted least squares, from where the last fit ended.

        It takes one Gauss-Newton step for each tolerance, with Cauchy's loss.
        """
        weights = np.ones(len(tracks.track))
        if anchors:
            positions, rotations = (each[anchors.camera] for each in self._poses())
            in_camera = np.einsum("nab,na->nb", rotations, anchors.points - positions)
        for tolerance in tolerances:
            _, _, seen = self._project(tracks, weights / tolerance**2)
            weights = 1 / (1 + (seen.errors / (2 * tolerance)) ** 2)
            normal, gradient = self._reduced_equations(tracks, seen, weights / tolerance**2)
            strays = self._prior @ self._unknowns
            trust = self._trust(strays)
            parts = [(sparse.diags_array(trust) @ self._prior, trust * strays)]
            if anchors:
                parts.append(self._anchor_rows(anchors, in_camera))
            for rows, residuals in parts:
                normal, gradient = normal + rows.T @ rows, gradient + rows.T @ residuals
            options = {"SymmetricMode": True}
            factors = splu(sparse.csc_array(normal), "MMD_AT_PLUS_A", 0.0, options=options)
            self._unknowns -= factors.solve(gradient)

    def _trust(self, strays: Floats) -> Floats:
        """Weigh the prior's rows, given how many standard deviations each is out.

        A pose that the pictures contradict loses weight. A lens gains it with its photos, because
        from straight above focal length looks like height, and their small biases would add up.
        """
        trust = (1 + (strays / STRAY_SIGMAS) ** 2) ** -0.5
        first = 6 * len(self._tagged)
        trust[first : len(self._unknowns)] = 1
        of_lenses = np.repeat(np.maximum(np.bincount(self._lens_of) / PHOTOS_PER_PRIOR, 1), 3)
        trust[first : first + len(of_lenses)] = np.sqrt(of_lenses)
        return trust

    def structure(self, tracks: Tracks) -> Structure:
        """Triangulate tracks with the adjusted cameras, giving little weight to outliers."""
        parts = in_parallel(self._structure, list(tracks.parts(TRACKS_AT_ONCE)))
        return Structure._make(map(np.concatenate, zip(*parts, strict=True)))

    def _structure(self, tracks: Tracks) -> Structure:
        tolerance = TOLERANCES[-1]
        weights = np.full(len(tracks.track), tolerance**-2)
        errors = self._project(tracks, weights)[2].errors
        points, information, seen = self._project(
            tracks, weights / (1 + (errors / (2 * tolerance)) ** 2)
        )
        variance = np.trace(np.linalg.inv(information), axis1=1, axis2=2)
        return Structure(points, np.sqrt(np.abs(variance)), seen.errors)

    def _project(self, tracks: Tracks, weights: Floats) -> tuple[Floats, Floats, _Projection]:
        """Triangulate tracks, and give their points, inverse covariances and projections."""
        observed = np.empty((len(tracks.track), 3))
        for n, lens in enumerate(self._lenses()):
            own = self._lens_of[tracks.camera] == n
            camera = replace(self._tagged[self._first_with_lens[n]], lens=lens)
            observed[own] = camera.camera_rays(tracks.pixels[own])
        origins, rotations = (each[tracks.camera] for each in self._poses())
        rays = np.einsum("mab,mb->ma", rotations, observed) * self._ranges[tracks.camera, None]
        points, information = triangulate(tracks, origins, origins + rays, weights)
        arms = points[tracks.track] - origins
        local = np.einsum("mab,ma->mb", rotations, arms)
        depths = np.maximum(local[:, 2], NEAREST_M)
        plane = local[:, :2] / depths[:, None]
        residuals = plane - observed[:, :2]
        errors = np.where(local[:, 2] > NEAREST_M, np.hypot(*residuals.T), np.inf)
        return points, information, _Projection(arms, rotations, depths, plane, residuals, errors)

    def _reduced_equations(
        self, tracks: Tracks, seen: _Projection, weights: Floats
    ) -> tuple[sparse.csr_array, Floats]:
        """Give the tracks' normal equations, with the points eliminated by Schur's complement."""
        count, root = len(tracks.track), np.sqrt(weights)
        axes = seen.rotations.transpose(0, 2, 1)
        by_point = axes[:, :2] - seen.plane[:, :, None] * axes[:, 2:]
        by_point *= (root / seen.depths)[:, None, None]
        squared = (seen.plane**2).sum(axis=1, keepdims=True)
        by_lens = (seen.plane * root[:, None])[:, :, None] * (squared ** np.arange(3))[:, None]
        by_camera = np.concatenate([-by_point, np.cross(by_point, seen.arms[:, None]), by_lens], 2)
        residuals = seen.residuals * root[:, None]

        # The same weak prior as in `triangulate` keeps a point with no parallax from being free.
        damping = np.eye(3) / self._ranges[tracks.camera, None, None] ** 2
        information = tracks.sums(by_point.transpose(0, 2, 1) @ by_point + damping)
        whitening = np.linalg.inv(np.linalg.cholesky(information))
        whitened = whitening[tracks.track] @ by_point.transpose(0, 2, 1)
        width = 9 * len(self._tagged)
        direct = sparse.bsr_array((by_camera, tracks.camera, range(count + 1)), (2 * count, width))
        through_points = sparse.bsr_array(
            (whitened @ by_camera, tracks.camera, np.append(tracks.starts, count)),
            (3 * len(tracks), width),
        )
        direct_t, through_t = direct.T, through_points.T
        normal = (direct_t @ direct - through_t @ through_points).tocsr()
        pulls = tracks.sums(np.einsum("mab,mb->ma", whitened, residuals))
        gradient = direct_t @ residuals.ravel() - through_t @ pulls.ravel()
        return self._sharing.T @ normal @ self._sharing, self._sharing.T @ gradient

    def _anchor_rows(self, anchors: Anchors, in_camera: Floats) -> tuple[sparse.csr_array, Floats]:
        """Give the weighted Jacobian and residuals of anchors, east and north for each."""
        positions, rotations = (each[anchors.camera] for each in self._poses())
        arms, weights = np.einsum("nab,nb->na", rotations, in_camera), 1 / anchors.sigma_m[:, None]
        by_shift = np.eye(2, 3) * weights[..., None]
        blocks = np.concatenate([by_shift, np.cross(arms[:, None], by_shift)], 2)
        columns = np.broadcast_to(6 * anchors.camera[:, None, None] + np.arange(6), blocks.shape)
        rows = sparse.csr_array(
            (blocks.ravel(), columns.ravel(), 6 * np.arange(2 * len(blocks) + 1)),
            (2 * len(blocks), len(self._unknowns)),
        )
        return rows, (((positions + arms)[:, :2] - anchors.places) * weights).ravel()


def _changed_lens(lens: Lens, focal: float, k1: float, k2: float) -> Lens:
    changed = {
        "focal_x": round(lens.focal_x * float(np.exp(focal)), 3),
        "focal_y": round(lens.focal_y * float(np.exp(focal)), 3),
        "distortion": np.add(lens.distortion, (k1, k2, 0, 0, 0)).round(7).tolist(),
    }
    return lens.model_copy(update=changed)
