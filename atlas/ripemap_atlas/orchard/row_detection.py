"""Detect rows where there is no map, from the points at which flights saw fruit.

Points are (N, 2) of (east, north) in metres. The limits are judgements.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import shapely
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from ripemap_atlas.geometry.arrays import Floats, row_axes

BIN_M = 0.1
FEWEST_POINTS = 40
CLOSEST_ROWS_M = 1.5
ROW_HALF_WIDTH_M = 0.8
LONGEST_GAP_M = 6.0
TREE_SPACINGS_M = np.geomspace(0.6, 6, 500)
SAMPLE = 30_000
SAME_ROW_M = 4.0


class FoundRow(NamedTuple):
    """A detected row, in metres. `tree_spacing` is None if its fruit shows no separate trees."""

    line: shapely.LineString
    """From its first tree to its last."""
    tree_spacing: float | None


def rows_of_flights(flights: Iterable[Floats]) -> list[FoundRow]:
    """Detect the rows in several flights' points, starting with the flight that has most.

    The others, whose GPS errors differ, add rows only on ground that is not yet covered.
    """
    rows: list[FoundRow] = []
    for points in sorted(flights, key=len, reverse=True):
        mapped = shapely.MultiLineString([row.line for row in rows]).convex_hull.buffer(SAME_ROW_M)
        rows += find_row_lines(points[~shapely.contains_xy(mapped, *points.T)])
    return rows


def find_row_lines(points: Floats) -> list[FoundRow]:
    """Detect straight, parallel rows, as the peaks of the points' projection profile.

    The rows' bearing is the one whose profile has the most contrast.
    """
    if len(points) < FEWEST_POINTS:
        return []
    sample = points[:: 1 + len(points) // SAMPLE]
    bearing = 0.0
    for reach, step in ((90, 0.5), (0.5, 0.02)):
        bearings = bearing + np.arange(-reach, reach, step)
        bearing = bearings[np.argmax([_row_contrast(sample @ row_axes(b)[0]) for b in bearings])]
    axes = row_axes(bearing)
    across, along = (points @ axes.T).T
    profile, start = _profile(across, 0.3)
    peaks, _ = find_peaks(profile, distance=CLOSEST_ROWS_M / BIN_M, prominence=0.08 * profile.max())
    segments = []
    for offset in start + (peaks + 0.5) * BIN_M:
        positions = np.sort(along[np.abs(across - offset) < ROW_HALF_WIDTH_M])
        parts = np.split(positions, np.flatnonzero(np.diff(positions) > LONGEST_GAP_M) + 1)
        segments += [(offset, part) for part in parts if len(part) >= FEWEST_POINTS]
    spacing = _tree_spacing([positions for _, positions in segments])
    rows = []
    for offset, positions in segments:
        ends = np.quantile(positions, (0.004, 0.996)) + np.array([0.35, -0.35]) * (spacing or 1)
        if spacing:
            # Snap both ends to where the period says that trees stand.
            phase = np.angle(np.exp(2j * np.pi * positions / spacing).sum()) / 2 / np.pi * spacing
            ends = phase + np.round((ends - phase) / spacing) * spacing
        if ends[1] > ends[0]:
            rows.append(
                FoundRow(shapely.LineString([(offset, end) @ axes for end in ends]), spacing)
            )
    return rows


def _profile(values: Floats, smoothing_m: float) -> tuple[Floats, float]:
    """Give a smoothed histogram of distances in bins of `BIN_M`, and where its first bin starts."""
    start = values.min() - 2
    counts = np.pad(np.bincount(((values - start) / BIN_M).astype(int)), (0, 20))
    return gaussian_filter1d(counts.astype(float), smoothing_m / BIN_M), start


def _row_contrast(values: Floats) -> float:
    """Measure how much a profile varies over a metre or two, which a flight's outline does not."""
    fine = _profile(values, 0.3)[0]
    return float(
        np.square(fine - gaussian_filter1d(fine, 2.5 / BIN_M)).sum() / np.square(fine).sum()
    )


def _tree_spacing(rows: list[Floats]) -> float | None:
    """Find the trees' spacing in the periodogram of the fruit along rows; None for a hedge."""
    power = np.zeros(len(TREE_SPACINGS_M))
    for positions in rows[:40]:
        counts = np.bincount(((positions - positions[0]) / BIN_M).astype(int)).astype(float)
        counts -= counts.mean()
        waves = np.exp(2j * np.pi * BIN_M * np.arange(len(counts)) / TREE_SPACINGS_M[:, None])
        power += np.abs(waves @ counts) ** 2
    # Crop load varies from tree to tree, which adds power at every long period.
    prominence = power / (gaussian_filter1d(power, 60) + 1e-9)
    return round(float(TREE_SPACINGS_M[prominence.argmax()]), 2) if prominence.max() > 3 else None
