"""Find rows where there is no map, in the points at which flights saw fruit."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import shapely
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from ripemap_atlas.geometry.arrays import Floats

BIN_M = 0.1
FEWEST_POINTS = 40
CLOSEST_ROWS_M = 1.5
ROW_HALF_WIDTH_M = 0.8
LONGEST_GAP_M = 6.0
TREE_SPACINGS_M = np.geomspace(0.6, 6, 500)
SAMPLE = 30_000
SAME_ROW_M = 4.0


class FoundRow(NamedTuple):
    line: shapely.LineString
    """From its first tree to its last."""
    tree_spacing: float | None


def rows_of_flights(flights: Iterable[Floats]) -> list[FoundRow]:
    """The fullest flight comes first.

    Others, whose GPS differs, add only the ground that it missed.
    """
    rows: list[FoundRow] = []
    for points in sorted(flights, key=len, reverse=True):
        mapped = shapely.MultiLineString([row.line for row in rows]).convex_hull.buffer(SAME_ROW_M)
        rows += find_row_lines(points[~shapely.contains_xy(mapped, *points.T)])
    return rows


def find_row_lines(points: Floats) -> list[FoundRow]:
    """Straight, parallel rows, from (N, 2) points in metres."""
    if len(points) < FEWEST_POINTS:
        return []
    sample = points[:: 1 + len(points) // SAMPLE]
    bearing = 0.0
    for reach, step in ((90, 0.5), (0.5, 0.02)):
        bearings = bearing + np.arange(-reach, reach, step)
        bearing = bearings[np.argmax([_stripiness(sample @ _axes(b)[0]) for b in bearings])]
    axes = _axes(bearing)
    across, along = (points @ axes.T).T
    profile, start = _profile(across, 0.3)
    peaks, _ = find_peaks(profile, distance=CLOSEST_ROWS_M / BIN_M, prominence=0.08 * profile.max())
    stretches = []
    for offset in start + (peaks + 0.5) * BIN_M:
        places = np.sort(along[np.abs(across - offset) < ROW_HALF_WIDTH_M])
        parts = np.split(places, np.flatnonzero(np.diff(places) > LONGEST_GAP_M) + 1)
        stretches += [(offset, part) for part in parts if len(part) >= FEWEST_POINTS]
    spacing = _tree_spacing([places for _, places in stretches])
    rows = []
    for offset, places in stretches:
        ends = np.quantile(places, (0.004, 0.996)) + np.array([0.35, -0.35]) * (spacing or 1)
        if spacing:
            phase = np.angle(np.exp(2j * np.pi * places / spacing).sum()) / 2 / np.pi * spacing
            ends = phase + np.round((ends - phase) / spacing) * spacing
        if ends[1] > ends[0]:
            rows.append(
                FoundRow(shapely.LineString([(offset, end) @ axes for end in ends]), spacing)
            )
    return rows


def _axes(bearing_deg: float) -> Floats:
    sine, cosine = np.sin(np.radians(bearing_deg)), np.cos(np.radians(bearing_deg))
    return np.array([(cosine, -sine), (sine, cosine)])


def _profile(values: Floats, smoothing_m: float) -> tuple[Floats, float]:
    start = values.min() - 2
    counts = np.pad(np.bincount(((values - start) / BIN_M).astype(int)), (0, 20))
    return gaussian_filter1d(counts.astype(float), smoothing_m / BIN_M), start


def _stripiness(values: Floats) -> float:
    """Rows make the profile across them vary over a metre or two, whatever the flight's outline."""
    fine = _profile(values, 0.3)[0]
    return float(
        np.square(fine - gaussian_filter1d(fine, 2.5 / BIN_M)).sum() / np.square(fine).sum()
    )


def _tree_spacing(rows: list[Floats]) -> float | None:
    """The period of the fruit along the rows; None for a hedge that has none."""
    power = np.zeros(len(TREE_SPACINGS_M))
    for places in rows[:40]:
        counts = np.bincount(((places - places[0]) / BIN_M).astype(int)).astype(float)
        counts -= counts.mean()
        power += (
            np.abs(
                np.exp(2j * np.pi * BIN_M * np.arange(len(counts)) / TREE_SPACINGS_M[:, None])
                @ counts
            )
            ** 2
        )
    # Crop load varies from tree to tree, which adds power at every long period.
    standing_out = power / (gaussian_filter1d(power, 60) + 1e-9)
    return (
        round(float(TREE_SPACINGS_M[standing_out.argmax()]), 2) if standing_out.max() > 3 else None
    )
