"""Read the ground's heights from a GeoTIFF."""

import re
from pathlib import Path

import numpy as np
import pyproj

from ripemap_atlas.geometry.arrays import Floats
from ripemap_atlas.geometry.frame import wrap_degrees
from ripemap_atlas.orchard.maps.columns import FOOT_M
from ripemap_atlas.orchard.maps.coordinates import WGS84, height_unit_m, stated_height_unit_m
from ripemap_atlas.orchard.maps.notices import Notify
from ripemap_common.errors import RipemapError


def read_ground_heights(path: Path, lon_lat: Floats, notify: Notify) -> Floats:
    """Read (N,) heights in metres at (N, 2) of (lon, lat); NaN where the file has none."""
    import rasterio
    from rasterio.vrt import WarpedVRT

    try:
        with (
            rasterio.open(path.absolute(), driver="GTiff") as source,
            WarpedVRT(source, crs=f"EPSG:{WGS84}") as degrees,
        ):
            columns, rows = ~degrees.transform @ (wrap_degrees(lon_lat[:, 0]), lon_lat[:, 1])
            cells = np.floor([rows, columns]).astype(int)
            if (cells < 0).any() or (cells.max(axis=1) >= degrees.shape).any():
                raise RipemapError(f"{path}: does not cover the whole orchard map")
            window = tuple((int(line.min()), int(line.max()) + 1) for line in cells)
            heights = degrees.read(1, window=window, masked=True).astype(float).filled(np.nan)
            unit = _unit_m(path, source.units[0], source.crs, notify)
            heights = (heights * source.scales[0] + source.offsets[0]) * unit
    except rasterio.errors.RasterioError as error:
        raise RipemapError(f"{path}: not a readable GeoTIFF ({error})") from error
    return heights[tuple(cells - cells.min(axis=1, keepdims=True))]


def _unit_m(path: Path, band_unit: str | None, system: object, notify: Notify) -> float:
    """Give the metres in the file's unit of height, by its coordinate system or else its band."""
    crs = pyproj.CRS(system or WGS84)
    if stated := stated_height_unit_m(crs):
        return stated
    if band_unit:
        return FOOT_M if re.search("ft|foot|feet", band_unit.lower()) else 1.0
    if height_unit_m(crs) != 1:
        notify(f"{path} states no unit of height; it is taken as metres, though its grid is not")
    return 1.0
