"""Say how far a flight's tags are trusted, as the prior of its bundle adjustment.

Tags err mostly together: a take-off has one bias, which drifts slowly. The standard deviations are
judgements.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ripemap_atlas.geometry.arrays import Flags, Indices
from ripemap_atlas.geometry.camera import Camera
from ripemap_schemas.photo import Lens

# How far the tags of one photo stray from those of the rest of its take-off.
DRIFT_M, HEIGHT_DRIFT_M, LEAST_YAW_DRIFT_DEG, TURNED_YAW_DEG = 0.5, 0.3, 1.0, 20.0
# The error that a take-off's tags share. The shift is loose even for RTK, because it is the map
# that the flight is laid on.
SHARED_SHIFT_M, SHARED_YAW_DEG, MOUNTING_DEG = 3.0, 5.0, 0.4
# The errors of a lens's focal length, as a share, and of its k1 and k2.
CALIBRATED_LENS, UNKNOWN_LENS = (0.003, 0.005, 0.005), (0.03, 0.1, 0.05)
# A camera whose attitude is known this well is on a gimbal, which holds its tilt this steady.
GIMBAL_WITHIN_DEG, GIMBAL_TILT_DEG = 2.0, 0.25
# How far a position's error changes from one photo to the next, and for each metre between them.
STEP_M, STEP_PER_M = 0.06, 0.015


def prior_rows(
    tagged: Sequence[Camera], take_off: Indices, turned: Flags, lenses: Sequence[Lens]
) -> sparse.csr_array:
    """Give the matrix that turns the unknowns into their errors, in standard deviations.

    The unknowns are those of the cameras, then of the lenses, then of the take-offs. A take-off's
    are a shift, a yaw, and a rotation about the camera's own axes, for how it is mounted.
    """
    count, take_off_count = len(tagged), take_off[-1] + 1
    sigma_m = np.array([camera.sigma_m for camera in tagged])
    attitude = np.array([camera.sigma_deg for camera in tagged])
    yaw = np.where(turned, TURNED_YAW_DEG, np.maximum(attitude, LEAST_YAW_DRIFT_DEG))
    drift, lift = np.minimum(sigma_m, DRIFT_M), np.minimum(2 * sigma_m, HEIGHT_DRIFT_M)
    tilt = np.where(attitude > GIMBAL_WITHIN_DEG, attitude / 2, GIMBAL_TILT_DEG)
    own = np.column_stack([drift, drift, lift, *np.radians([tilt, tilt, yaw])])
    of_lenses = [CALIBRATED_LENS if any(lens.distortion) else UNKNOWN_LENS for lens in lenses]
    shared = [*[SHARED_SHIFT_M] * 3, *np.radians([SHARED_YAW_DEG, *[MOUNTING_DEG] * 3])]
    sigmas = np.concatenate([own.ravel(), np.ravel(of_lenses), np.tile(shared, take_off_count)])

    effects = np.zeros((count, 6, 7))
    effects[:, [0, 1, 2, 5], range(4)] = 1
    effects[:, 3:, 4:] = [camera.rotation for camera in tagged]
    of_take_offs = sparse.bsr_array(
        (effects, take_off, range(count + 1)), (6 * count, 7 * take_off_count)
    ).tocoo()
    first = len(sigmas) - 7 * take_off_count
    taken_off = sparse.coo_array(
        (of_take_offs.data, (of_take_offs.row, first + of_take_offs.col)), (len(sigmas),) * 2
    )
    errors = sparse.diags_array(1 / sigmas) @ (sparse.eye_array(len(sigmas)) - taken_off)
    return sparse.csr_array(sparse.vstack([errors, _step_rows(tagged, take_off, len(sigmas))]))


def _step_rows(tagged: Sequence[Camera], take_off: Indices, unknowns: int) -> sparse.csr_array:
    """Give the rows that hold each camera's shift near that of the one before, as GPS drifts."""
    earlier = np.flatnonzero(np.diff(take_off) == 0)
    flown_m = np.linalg.norm(np.diff([camera.position for camera in tagged], axis=0), axis=1)
    weights = np.repeat(1 / (STEP_M + STEP_PER_M * flown_m[earlier]), 3)
    columns = (6 * earlier[:, None] + np.arange(3)).ravel()
    return sparse.csr_array(
        (
            np.column_stack([-weights, weights]).ravel(),
            np.column_stack([columns, columns + 6]).ravel(),
            2 * np.arange(len(columns) + 1),
        ),
        (len(columns), unknowns),
    )
