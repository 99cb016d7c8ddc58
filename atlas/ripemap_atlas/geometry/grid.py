"""Divide the world into cells of about 10 m, in which results gather where there is no map.

A cell is (column, band). Bands count north from the equator, and columns east from longitude 0.
"""

import numpy as np
import shapely

from ripemap_atlas.geometry.arrays import Floats, Indices

CELL_M = 10.0
CELL_LAT = CELL_M / 111_320
MOST_CELLS_ACROSS = 40


def _cell_lon(bands: Indices) -> Floats:
    """Give the width of each band's cells in degrees of longitude."""
    return CELL_LAT / np.maximum(np.cos(np.radians((bands + 0.5) * CELL_LAT)), 0.01)


def cell_of(lon_lat: Floats) -> Indices:
    """Find the (N, 2) cells of (N, 2) finite positions of (lon, lat)."""
    bands = np.floor(lon_lat[:, 1] / CELL_LAT).astype(np.intp)
    return np.column_stack([np.floor(lon_lat[:, 0] / _cell_lon(bands)).astype(np.intp), bands])


def cell_outlines(cells: Indices) -> np.ndarray:
    """Give the polygons, in (lon, lat), of (N, 2) cells."""
    columns, bands = cells.T
    width = _cell_lon(bands)
    return shapely.box(
        columns * width, bands * CELL_LAT, (columns + 1) * width, (bands + 1) * CELL_LAT
    )


def cells_under(footprint: shapely.Polygon, near: Floats) -> tuple[Indices, Floats]:
    """Give the (N, 2) cells that a footprint in degrees covers, and the (N,) share of each.

    Only cells within 200 m each way of `near`, a (lon, lat), are given.
    """
    west, south, east, north = footprint.bounds
    reach = MOST_CELLS_ACROSS // 2
    middle = int(np.floor(near[1] / CELL_LAT))
    first, last = np.clip(
        np.floor(np.divide((south, north), CELL_LAT)), middle - reach, middle + reach
    )
    found = []
    for band in np.arange(first, last + 1, dtype=np.intp):
        columns = np.floor(np.divide((west, near[0], east), _cell_lon(band)))
        left, centre, right = columns.astype(int)
        found += [
            (c, band) for c in range(max(left, centre - reach), min(right, centre + reach) + 1)
        ]
    cells = np.array(found, np.intp).reshape(-1, 2)
    outlines = cell_outlines(cells)
    shares = shapely.area(shapely.intersection(outlines, footprint)) / shapely.area(outlines)
    return cells[shares > 0], shares[shares > 0]
