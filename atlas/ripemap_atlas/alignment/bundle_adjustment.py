"""A robust sparse least-squares fit of all of a flight's cameras to its tie points.

Each camera has six unknowns, a shift and a turn, and the flight has six more for the error that
its tags share. A tie point has none: its two rays must meet, and it probably lies on the ground.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial.transform import Rotation

from ripemap_atlas.alignment.yaw_errors import Ties
from ripemap_atlas.geometry.arrays import Floats, Indices, to_the_right
from ripemap_atlas.geometry.camera import LEAST_DEPRESSION, Camera

# Radians. The fit starts tolerant, so that far-off cameras are drawn in before outliers are cut.
TOLERANCES = (0.03, 0.01, 0.004, 0.002, 0.001, 0.001, 0.001)
# Shares of the camera's height. Things stand on the ground, so a point above it says little.
ABOVE_GROUND, BELOW_GROUND = 0.012, 0.04
TIES_AT_ONCE = 100_000


class Anchors(NamedTuple):
    """Pixels whose rays are known to pass through points."""

    camera: Indices
    pixels: Floats
    points: Floats
    sigma_m: Floats


class Priors(NamedTuple):
    """Standard deviations of (east, north, up) in metres and about those axes in radians."""

    own: Floats
    """(N, 6): of each camera from its tags, once the shared error is taken off."""
    shared: Floats


class BundleAdjustment:
    def __init__(self, tagged: Sequence[Camera], ties: Ties, priors: Priors) -> None:
        self._tagged, self._priors, self._terrain = tagged, priors, tagged[0].terrain
        self._positions = np.array([camera.position for camera in tagged])
        self._rotations = Rotation.from_matrix([camera.rotation for camera in tagged])
        self._unknowns = np.zeros((len(tagged) + 1, 6))
        self._ends = np.repeat(
            np.array(list(ties), np.intp).reshape(-1, 2), [len(t) for t in ties.values()], 0
        )
        lines = [
            np.stack(
                [tagged[a].sight_lines(pixels[:, :2]), tagged[b].sight_lines(pixels[:, 2:])], 1
            )
            for (a, b), pixels in ties.items()
        ]
        self._lines = np.concatenate([np.empty((0, 2, 3)), *lines])

    def _poses(self) -> tuple[Floats, Floats]:
        turns = Rotation.from_rotvec(self._unknowns[:-1, 3:])
        return self._positions + self._unknowns[:-1, :3], (turns * self._rotations).as_matrix()

    def cameras(self) -> list[Camera]:
        return [
            replace(c, position=p, rotation=r)
            for c, p, r in zip(self._tagged, *self._poses(), strict=True)
        ]

    def fit(self, anchors: Anchors, tolerances: Sequence[float] = TOLERANCES) -> None:
        """Gauss-Newton steps with fresh robust weights, from wherever the last fit ended."""
        count = len(self._tagged)
        identity = sparse.eye_array(6 * count, 6 * count + 6) - sparse.hstack(
            [sparse.csr_array((6 * count, 6 * count)), sparse.kron(np.ones((count, 1)), np.eye(6))]
        )
        prior = sparse.vstack([identity, sparse.eye_array(6, 6 * count + 6, k=6 * count)]).tocsr()
        prior = sparse.diags_array(1 / np.append(*self._priors)) @ prior
        for tolerance in tolerances:
            poses = self._poses()
            parts = [(prior, prior @ self._unknowns.ravel()), self._anchor_rows(poses, anchors)]
            normal = sum(rows.T @ rows for rows, _ in parts)
            gradient = sum(rows.T @ errors for rows, errors in parts)
            for start in range(0, len(self._ends), TIES_AT_ONCE):
                rows, errors = self._tie_rows(poses, slice(start, start + TIES_AT_ONCE), tolerance)
                normal, gradient = normal + rows.T @ rows, gradient + rows.T @ errors
            self._unknowns -= _solve(sparse.csc_array(normal), np.asarray(gradient)).reshape(-1, 6)

    def _meetings(self, poses: tuple[Floats, Floats], part: slice) -> "_Meetings":
        ends = self._ends[part]
        origins, rays = (
            poses[0][ends],
            np.einsum("tkab,tkb->tka", poses[1][ends], self._lines[part]),
        )
        steep = (-rays[..., 2] > 2 * LEAST_DEPRESSION * np.linalg.norm(rays, axis=2)).all(axis=1)
        ends, origins, rays = ends[steep], origins[steep], rays[steep]
        lean = rays[..., :2] / rays[..., 2:]
        at_zero = origins[..., :2] - origins[..., 2:] * lean
        gap, parallax = at_zero[:, 0] - at_zero[:, 1], lean[:, 0] - lean[:, 1]
        ground = np.zeros(len(ends))
        if not self._terrain.is_level:
            reach = np.nan_to_num(self._terrain.reach(origins[:, 0], rays[:, 0]))
            ground = origins[:, 0, 2] + reach * rays[:, 0, 2]
        gap += ground[:, None] * parallax
        clearance = np.maximum(origins[..., 2].min(axis=1) - ground, 0.5)
        above = -(gap * parallax).sum(axis=1) / ((parallax**2).sum(axis=1) + 1e-4)
        above = above.clip(-0.5 * clearance, 0.6 * clearance)
        return _Meetings(ends, origins, rays, gap, parallax, ground, above, clearance)

    def _tie_rows(
        self, poses: tuple[Floats, Floats], part: slice, tolerance: float
    ) -> tuple[sparse.csr_array, Floats]:
        m = self._meetings(poses, part)
        strength = np.linalg.norm(m.parallax, axis=1) + 1e-9
        along = np.where(strength[:, None] > 1e-6, m.parallax / strength[:, None], (1, 0))
        axes = np.stack([to_the_right(along), along], 1)
        errors = np.einsum("tab,tb->ta", axes, m.gap)
        # Across the parallax, a gap is an error. Along it, a gap may only be height.
        sharp = tolerance * m.clearance * (m.rays[:, 0] ** 2).sum(axis=1) / m.rays[:, 0, 2] ** 2
        relief = (
            np.where(m.above > 0, ABOVE_GROUND, BELOW_GROUND)
            * m.clearance
            * tolerance
            / TOLERANCES[-1]
        )
        sigmas = np.column_stack([sharp, np.hypot(sharp, relief * strength)])
        misfit = (errors / sigmas) ** 2
        weights = 1 / sigmas / np.sqrt(1 + misfit[:, :1] / 4)
        weights[:, 1] /= (1 + misfit[:, 1]) ** np.where(m.above > 0, 1, 0.5)
        slopes = (
            _slopes(m.origins, m.rays, (m.ground + m.above)[:, None])
            * np.array([1, -1])[:, None, None]
        )
        blocks = np.einsum("tab,tkbc->takc", axes * weights[..., None], slopes)
        errors *= weights
        # A gap counts as a share of the cameras' height, or the fit would shrink the whole flight.
        blocks[..., 2] -= (errors / (2 * m.clearance[:, None]))[..., None]
        return self._as_rows(blocks, m.ends), errors.ravel()

    def _anchor_rows(
        self, poses: tuple[Floats, Floats], anchors: Anchors
    ) -> tuple[sparse.csr_array, Floats]:
        lines = [
            self._tagged[n].sight_lines(xy[None])[0]
            for n, xy in zip(anchors.camera, anchors.pixels, strict=True)
        ]
        origins = poses[0][anchors.camera]
        rays = np.einsum("tab,tb->ta", poses[1][anchors.camera], np.reshape(lines, (-1, 3)))
        met = origins + rays * ((anchors.points[:, 2] - origins[:, 2]) / rays[:, 2])[:, None]
        weights = 1 / anchors.sigma_m[:, None]
        blocks = _slopes(origins, rays, anchors.points[:, 2]) * weights[..., None]
        return self._as_rows(blocks[:, :, None], anchors.camera[:, None]), (
            (met - anchors.points)[:, :2] * weights
        ).ravel()

    def _as_rows(self, blocks: Floats, cameras: Indices) -> sparse.csr_array:
        """(T, 2, K, 6) derivatives by the unknowns of (T, K) cameras, as 2T rows."""
        columns = np.broadcast_to(6 * cameras[:, None, :, None] + np.arange(6), blocks.shape)
        starts = np.arange(2 * len(blocks) + 1) * 6 * cameras.shape[1]
        return sparse.csr_array(
            (blocks.ravel(), columns.ravel(), starts), (2 * len(blocks), self._unknowns.size)
        )

    def tie_points(self) -> tuple[Indices, Floats, Floats]:
        """Of the ties that fit: their (T, 2) cameras, points and heights over the ground."""
        m = self._meetings(self._poses(), slice(None))
        missed = np.linalg.norm(m.gap + m.above[:, None] * m.parallax, axis=1)
        fit = missed < 6 * TOLERANCES[-1] * m.clearance
        origins, rays = m.origins[:, 0], m.rays[:, 0]
        points = origins + rays * ((m.ground + m.above - origins[:, 2]) / rays[:, 2])[:, None]
        return m.ends[fit], points[fit], m.above[fit]


class _Meetings(NamedTuple):
    ends: Indices
    origins: Floats
    rays: Floats
    gap: Floats
    """Between the two rays, at ground level."""
    parallax: Floats
    """How the gap grows with each metre of height."""
    ground: Floats
    above: Floats
    clearance: Floats


def _slopes(origins: Floats, rays: Floats, levels: Floats) -> Floats:
    """(..., 2, 6): how the point where a ray meets a level moves with its camera's unknowns."""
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
    """The shared unknowns touch every camera. Eliminating them keeps the rest sparse."""
    factors = splu(normal[:-6, :-6], "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
    border = normal[:-6, -6:].toarray()
    solved = factors.solve(np.column_stack([border, gradient[:-6]]))
    reduced = border.T @ solved
    shared = np.linalg.solve(
        normal[-6:, -6:].toarray() - reduced[:, :6], gradient[-6:] - reduced[:, 6]
    )
    return np.append(solved[:, 6] - solved[:, :6] @ shared, shared)
