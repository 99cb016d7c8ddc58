"""Round a convolution's weights to int8 so that the rounding errors cancel in its output.

The method is that of GPTQ (Frantar and others, 2022). It needs sample inputs but no labels, and
random discs serve as well as photos.
"""

import cv2
import numpy as np
import scipy.linalg
from numpy.typing import NDArray

Array = NDArray[np.float32]
DAMPING = 0.005
BLOCK = 64


def disc_pictures(count: int, side_px: int) -> Array:
    """Discs of all sizes piled up, which have the edges and spectrum of natural scenes."""
    random = np.random.default_rng(0)
    pictures = np.full((count, side_px, side_px, 3), 128, np.uint8)
    for picture in pictures:
        tint = random.normal(115, 25, 3)
        radii = np.sort(random.uniform(2, 6) / np.sqrt(random.uniform(1e-3, 1, 2000)))[::-1]
        for radius in radii:
            colour = np.clip(tint + random.normal(0, 55) + random.normal(0, 20, 3), 0, 255)
            centre = random.integers(0, side_px, 2).tolist()
            cv2.circle(picture, centre, int(radius), colour.tolist(), -1, cv2.LINE_AA)
    return pictures.astype(np.float32)


def round_weights(weights: Array, inputs: Array) -> Array:
    """(K, outputs) weights, moved onto each output's int8 grid, given (N, K) sample inputs."""
    peaks = np.abs(weights).max(axis=0)
    step = np.maximum(peaks, 1e-20) / 127
    moments = inputs.T @ inputs
    moments += np.eye(len(moments), dtype=np.float32) * (DAMPING * np.diag(moments).mean() + 1e-12)
    # Row i of this says how the later weights best make up for an error in weight i.
    factor = scipy.linalg.cholesky(moments[::-1, ::-1], lower=True)[::-1, ::-1]
    spread = scipy.linalg.lapack.strtri(factor)[0]
    spread /= np.diag(spread)[:, None]
    levels = weights / step
    # The converter takes its step from the largest weight, so that one must stay where it is.
    pinned = np.where(np.abs(weights) == peaks, np.round(levels), np.nan)
    for start in range(0, len(levels), BLOCK):
        end = min(start + BLOCK, len(levels))
        errors = np.zeros_like(levels[start:end])
        for row in range(start, end):
            wanted = levels[row] - spread[start:end, row] @ errors
            levels[row] = np.where(
                np.isnan(pinned[row]), np.round(wanted).clip(-127, 127), pinned[row]
            )
            errors[row - start] = wanted - levels[row]
        levels[end:] -= spread[start:end, end:].T @ errors
    return levels * step
