"""Lay out rows in an outline, and trees along rows. Shapes are in metres east and north."""

import numpy as np
import pandas as pd
import shapely

from ripemap_atlas.geometry.arrays import Flags, Floats, row_axes
from ripemap_common.errors import RipemapError

MOST_TREES = 3_000_000


def rows_in_outline(
    outline: shapely.Polygon, spacing_m: float, bearing_deg: float | None
) -> list[shapely.Geometry]:
    """Fill an outline with parallel rows, centred in it.

    The bearing is clockwise from north. Without one, the rows run along the outline's longer side.
    """
    if bearing_deg is None:
        sides = np.diff(shapely.get_coordinates(shapely.oriented_envelope(outline))[:3], axis=0)
        longer = sides[np.linalg.norm(sides, axis=1).argmax()]
        bearing_deg = float(np.degrees(np.arctan2(*longer))) % 180
    axes = row_axes(bearing_deg)
    corners = shapely.get_coordinates(outline) @ axes.T
    (left, near), (right, far) = corners.min(axis=0), corners.max(axis=0)
    count = max(1, round((right - left) / spacing_m))
    _check_count(count)
    offsets = (left + right) / 2 + (np.arange(count) - (count - 1) / 2) * spacing_m
    lines = shapely.linestrings([np.array([(x, near - 1), (x, far + 1)]) @ axes for x in offsets])
    return [row for row in shapely.intersection(lines, outline) if row.length]


def trees_on_rows(rows: pd.DataFrame, spacings_m: Floats, from_ends: Flags) -> pd.DataFrame:
    """Space trees evenly along rows, and give each tree its row's columns.

    A row flagged in `from_ends` has a tree at both ends. Any other starts half a spacing in.
    """
    lines = rows.geometry.to_numpy()
    lengths = shapely.length(lines)
    gaps = np.maximum(np.round(lengths / spacings_m), 1).astype(np.intp)
    counts = gaps + from_ends
    _check_count(counts.sum())
    row = np.repeat(np.arange(len(rows)), counts)
    number = np.arange(len(row)) - np.repeat(np.cumsum(counts) - counts, counts)
    distance = (number + 0.5 * ~from_ends[row]) * (lengths / gaps)[row]
    return rows.iloc[row].assign(
        geometry=shapely.line_interpolate_point(lines[row], distance), tree_id=None, position=np.nan
    )


def _check_count(count: int) -> None:
    if count > MOST_TREES:
        raise RipemapError(
            f"that lays out more than {MOST_TREES:,} trees; check the map's coordinates and spacing"
        )
