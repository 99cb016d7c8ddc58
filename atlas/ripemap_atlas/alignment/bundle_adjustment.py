"""Refine all of a flight's poses together by bundle adjustment, a sparse least-squares fit.

Each camera has six unknowns, a shift and a rotation, and the flight has six more for the error that
its tags share. Lenses are not refined. The adjustment is structureless: a tie point has no
unknowns, but its two rays must meet (the epipolar constraint), and it probably lies on the ground.
The tolerances are judgements; docs/accuracy.md gives the errors that remain.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial.transform import Rotation

from ripemap_atlas.alignment.tie_points import Ties
from ripemap_atlas.geometry.arrays import Floats, Indices, to_the_right
from ripemap_atlas.geometry.camera import LEAST_DEPRESSION, Camera

# A ray's standard deviation at each iteration, in radians. The fit starts tolerant, so that far-off
# cameras are drawn in before outliers lose their weight.
TOLERANCES = (0.03, 0.01, 0.004, 0.002, 0.001, 0.001, 0.001)
# The scale of a tie point's distance from the ground, as shares of the camera's height. Things
# stand on the ground, so a point above it says little.
ABOVE_GROUND, BELOW_GROUND = 0.012, 0.04
TIES_AT_ONCE = 100_000


class ControlPoints(NamedTuple):
    """Ground control: (N, 2) pixels of (N,) cameras that show known (N, 3) world points."""

    camera: Indices
    pixels: Floats
    points: Floats
    sigma_m: Floats


class Priors(NamedTuple):
    """Standard deviations of (east, north, up) in metres and about those axes in radians."""

    own: Floats
    """(N, 6): of each camera from its tags, once the shared error is taken off."""
    shared: Floats
    """(6,): of the error that all the flight's tags share."""


class TiePoints(NamedTuple):
    """Triangulated tie points."""

    pairs: Indices
    """(T, 2): the two cameras that observe each."""
    points: Floats
    """(T, 3), in world axes."""
    above_ground_m: Floats


class _Poses(NamedTuple):
    positions: Floats
    rotations: Floats


class _Intersections(NamedTuple):
    """Where the two rays of each of T tie points come closest. Lengths are in metres."""

    pairs: Indices
    origins: Floats
    rays: Floats
    """(T, 2, 3), as are the `origins`."""
    gap: Floats
    """(T, 2): from the second ray to the first, at ground level."""
    parallax: Floats
    """(T, 2): how the gap grows with each metre of height."""
    ground: Floats
    above: Floats
    """The height over the `ground` at which the gap is least."""
    clearance: Floats
    """The lower camera's height over the `ground`."""


class BundleAdjustment:
    """The bundle adjustment of one flight. `tagged` are its cameras before adjustment."""

    def __init__(self, tagged: Sequence[Camera], ties: Ties, priors: Priors) -> None:
        self._tagged, self._priors, self._terrain = tagged, priors, tagged[0].terrain
        self._positions = np.array([camera.position for camera in tagged])
        self._rotations = Rotation.from_matrix([camera.rotation for camera in tagged])
        self._unknowns = np.zeros((len(tagged) + 1, 6))
        self._pairs = np.repeat(
            np.array(list(ties), np.intp).reshape(-1, 2), [len(t) for t in ties.values()], 0
        )
        camera_rays = [
            np.stack(
                [tagged[a].camera_rays(pixels[:, :2]), tagged[b].camera_rays(pixels[:, 2:])], 1
            )
            for (a, b), pixels in ties.items()
        ]
        self._camera_rays = np.concatenate([np.empty((0, 2, 3)), *camera_rays])

    def _poses(self) -> _Poses:
        """Give the (N, 3) positions and (N, 3, 3) rotations as adjusted so far."""
        turns = Rotation.from_rotvec(self._unknowns[:-1, 3:])
        positions = self._positions + self._unknowns[:-1, :3]
        return _Poses(positions, (turns * self._rotations).as_matrix())

    def cameras(self) -> list[Camera]:
        """Give the cameras with their poses as adjusted so far."""
        return [
            replace(c, position=p, rotation=r)
            for c, p, r in zip(self._tagged, *self._poses(), strict=True)
        ]

    def fit(self, control: ControlPoints, tolerances: Sequence[float] = TOLERANCES) -> None:
        """Adjust the poses by iteratively reweighted least squares, from where the last fit ended.

        It takes one Gauss-Newton step for each tolerance.
        """
        count = len(self._tagged)
        own_error = sparse.eye_array(6 * count, 6 * count + 6) - sparse.hstack(
            [sparse.csr_array((6 * count, 6 * count)), sparse.kron(np.ones((count, 1)), np.eye(6))]
        )
        prior = sparse.vstack([own_error, sparse.eye_array(6, 6 * count + 6, k=6 * count)]).tocsr()
        prior = sparse.diags_array(1 / np.append(*self._priors)) @ prior
        for tolerance in tolerances:
            poses = self._poses()
            parts = [(prior, prior @ self._unknowns.ravel()), self._control_rows(poses, control)]
            normal = sum(rows.T @ rows for rows, _ in parts)
            gradient = sum(rows.T @ residuals for rows, residuals in parts)
            for start in range(0, len(self._pairs), TIES_AT_ONCE):
                rows, residuals = self._tie_rows(
                    poses, slice(start, start + TIES_AT_ONCE), tolerance
                )
                normal, gradient = normal + rows.T @ rows, gradient + rows.T @ residuals
            self._unknowns -= _solve(sparse.csc_array(normal), np.asarray(gradient)).reshape(-1, 6)

    def _intersect(self, poses: _Poses, part: slice) -> _Intersections:
        """Intersect the rays of some tie points, leaving out those too near the horizon."""
        pairs = self._pairs[part]
        origins = poses.positions[pairs]
        rays = np.einsum("tkab,tkb->tka", poses.rotations[pairs], self._camera_rays[part])
        steep = (-rays[..., 2] > 2 * LEAST_DEPRESSION * np.linalg.norm(rays, axis=2)).all(axis=1)
        pairs, origins, rays = pairs[steep], origins[steep], rays[steep]
        per_height = rays[..., :2] / rays[..., 2:]
        at_zero = origins[..., :2] - origins[..., 2:] * per_height
        gap, parallax = at_zero[:, 0] - at_zero[:, 1], per_height[:, 0] - per_height[:, 1]
        ground = np.zeros(len(pairs))
        if not self._terrain.is_level:
            reach = np.nan_to_num(self._terrain.reach(origins[:, 0], rays[:, 0]))
            ground = origins[:, 0, 2] + reach * rays[:, 0, 2]
        gap += ground[:, None] * parallax
        clearance = np.maximum(origins[..., 2].min(axis=1) - ground, 0.5)
        above = -(gap * parallax).sum(axis=1) / ((parallax**2).sum(axis=1) + 1e-4)
        above = above.clip(-0.5 * clearance, 0.6 * clearance)
        return _Intersections(pairs, origins, rays, gap, parallax, ground, above, clearance)

    def _tie_rows(
        self, poses: _Poses, part: slice, tolerance: float
    ) -> tuple[sparse.csr_array, Floats]:
        """Give the weighted Jacobian and residuals of some tie points, two for each."""
        ties = self._intersect(poses, part)
        parallax_size = np.linalg.norm(ties.parallax, axis=1) + 1e-9
        along = np.where(
            parallax_size[:, None] > 1e-6, ties.parallax / parallax_size[:, None], (1, 0)
        )
        axes = np.stack([to_the_right(along), along], 1)
        residuals = np.einsum("tab,tb->ta", axes, ties.gap)
        # Across the parallax, a gap is the epipolar error. Along it, a gap may only be height.
        first = ties.rays[:, 0]
        epipolar_sigma = tolerance * ties.clearance * (first**2).sum(axis=1) / first[:, 2] ** 2
        relief_share = np.where(ties.above > 0, ABOVE_GROUND, BELOW_GROUND)
        relief = relief_share * ties.clearance * tolerance / TOLERANCES[-1]
        sigmas = np.column_stack([epipolar_sigma, np.hypot(epipolar_sigma, relief * parallax_size)])
        squared = (residuals / sigmas) ** 2
        # Cauchy weights; a point above the ground is discounted faster, as it may be on a tree.
        weights = 1 / sigmas / np.sqrt(1 + squared[:, :1] / 4)
        weights[:, 1] /= (1 + squared[:, 1]) ** np.where(ties.above > 0, 1, 0.5)
        levels = (ties.ground + ties.above)[:, None]
        signs = np.array([1, -1])[:, None, None]
        jacobians = _ground_jacobian(ties.origins, ties.rays, levels) * signs
        blocks = np.einsum("tab,tkbc->takc", axes * weights[..., None], jacobians)
        residuals *= weights
        # A gap counts as a share of the cameras' height, or the fit would shrink the whole flight.
        blocks[..., 2] -= (residuals / (2 * ties.clearance[:, None]))[..., None]
        return self._sparse_jacobian(blocks, ties.pairs), residuals.ravel()

    def _control_rows(
        self, poses: _Poses, control: ControlPoints
    ) -> tuple[sparse.csr_array, Floats]:
        """Give the weighted Jacobian and residuals of control points, east and north for each."""
        camera_rays = [
            self._tagged[n].camera_rays(xy[None])[0]
            for n, xy in zip(control.camera, control.pixels, strict=True)
        ]
        origins = poses.positions[control.camera]
        rays = np.einsum(
            "tab,tb->ta", poses.rotations[control.camera], np.reshape(camera_rays, (-1, 3))
        )
        projected = origins + rays * ((control.points[:, 2] - origins[:, 2]) / rays[:, 2])[:, None]
        weights = 1 / control.sigma_m[:, None]
        blocks = _ground_jacobian(origins, rays, control.points[:, 2]) * weights[..., None]
        residuals = (projected - control.points)[:, :2] * weights
        return self._sparse_jacobian(blocks[:, :, None], control.camera[:, None]), residuals.ravel()

    def _sparse_jacobian(self, blocks: Floats, cameras: Indices) -> sparse.csr_array:
        """Lay out (T, 2, K, 6) derivatives by the unknowns of (T, K) cameras as 2T sparse rows."""
        columns = np.broadcast_to(6 * cameras[:, None, :, None] + np.arange(6), blocks.shape)
        starts = np.arange(2 * len(blocks) + 1) * 6 * cameras.shape[1]
        return sparse.csr_array(
            (blocks.ravel(), columns.ravel(), starts), (2 * len(blocks), self._unknowns.size)
        )

    def tie_points(self) -> TiePoints:
        """Triangulate the tie points with the adjusted poses, and give the inliers."""
        ties = self._intersect(self._poses(), slice(None))
        miss_m = np.linalg.norm(ties.gap + ties.above[:, None] * ties.parallax, axis=1)
        inliers = miss_m < 6 * TOLERANCES[-1] * ties.clearance
        origins, rays = ties.origins[:, 0], ties.rays[:, 0]
        points = origins + rays * ((ties.ground + ties.above - origins[:, 2]) / rays[:, 2])[:, None]
        return TiePoints(ties.pairs[inliers], points[inliers], ties.above[inliers])


def _ground_jacobian(origins: Floats, rays: Floats, levels: Floats) -> Floats:
    """Differentiate the points where rays meet levels by their cameras' unknowns: (..., 2, 6)."""
    by_shift = np.concatenate(
        [
            np.broadcast_to(np.eye(2), (*rays.shape[:-1], 2, 2)),
            -(rays[..., :2] / rays[..., 2:])[..., None],
        ],
        -1,
    )
    arms = rays * ((levels - origins[..., 2]) / rays[..., 2])[..., None]
    return np.concatenate([by_shift, np.cross(arms[..., None, :], by_shift)], -1)


def _solve(normal: sparse.csc_array, gradient: Floats) -> Floats:
    """Solve the normal equations, with a Schur complement for the six shared unknowns.

    Those touch every camera, so keeping them out of the factorisation keeps it sparse.
    """
    factors = splu(normal[:-6, :-6], "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
    border = normal[:-6, -6:].toarray()
    solved = factors.solve(np.column_stack([border, gradient[:-6]]))
    reduced = border.T @ solved
    shared = np.linalg.solve(
        normal[-6:, -6:].toarray() - reduced[:, :6], gradient[-6:] - reduced[:, 6]
    )
    return np.append(solved[:, 6] - solved[:, :6] @ shared, shared)
