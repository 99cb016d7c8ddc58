"""Bring a layer's coordinates to degrees, and its heights to metres."""

from pathlib import Path

import numpy as np
import pyproj
import shapely

from ripemap_atlas.geometry.arrays import Floats
from ripemap_atlas.orchard.maps.notices import Notify
from ripemap_atlas.orchard.rows import median_spacing
from ripemap_common.errors import RipemapError

WGS84 = 4326
# In metres or feet, trees stand at least this far apart. In degrees it would be some 20 km.
CLOSEST_ON_A_GRID = 0.2
SAMPLE_POINTS = 2000
LOCAL_GRID = "A local grid cannot be placed on the earth: georeference it in a GIS first"


def stated_height_unit_m(crs: pyproj.CRS) -> float | None:
    """Give the metres in a unit of height, if the system has a vertical axis."""
    return next((a.unit_conversion_factor for a in crs.axis_info if a.direction == "up"), None)


def height_unit_m(crs: pyproj.CRS) -> float:
    """Give the metres in a unit of height. Unless stated, it is that of eastings, or a metre."""
    level = crs.axis_info[0].unit_conversion_factor if crs.is_projected else 1.0
    return stated_height_unit_m(crs) or level


def in_degrees(path: Path, geometry: np.ndarray, crs: pyproj.CRS, notify: Notify) -> np.ndarray:
    """Convert shapes to WGS 84 longitude and latitude, with any Z in metres."""
    if crs.is_engineering:
        raise RipemapError(f"{path}: its coordinates are local ({crs.name}). {LOCAL_GRID}")
    xyz = shapely.get_coordinates(geometry, include_z=True)
    if crs.is_geographic and len(xyz):
        _check_degrees(path, xyz[:, :2])
    unit = height_unit_m(crs)
    if unit != 1 and not stated_height_unit_m(crs) and np.nan_to_num(xyz[:, 2]).any():
        notify(
            f"its heights are taken to be in the unit of its eastings, {crs.axis_info[0].unit_name}"
        )
    transformer = pyproj.Transformer.from_crs(crs.to_2d(), WGS84, always_xy=True)

    def convert(points: Floats) -> Floats:
        lon_lat = np.column_stack(transformer.transform(points[:, 0], points[:, 1]))
        if not np.isfinite(lon_lat).all():
            raise RipemapError(f"{path}: has coordinates outside its coordinate system")
        return np.column_stack([lon_lat, points[:, 2:] * unit])

    return shapely.transform(geometry, convert, include_z=None)


def _check_degrees(path: Path, xy: Floats) -> None:
    """Raise if coordinates that should be (lon, lat) look swapped, or like metres or feet."""
    sample = np.unique(xy[:SAMPLE_POINTS], axis=0)
    on_a_grid = len(sample) > 1 and median_spacing(sample) >= CLOSEST_ON_A_GRID
    x, y = np.abs(xy).max(axis=0)
    if not on_a_grid and x <= 90 < y <= 180:
        raise RipemapError(
            f"{path}: has latitudes beyond 90 degrees; longitude and latitude look swapped"
        )
    if on_a_grid or y > 90 or x > 360:
        raise RipemapError(
            f"{path}: its coordinates are not degrees; name their system, as in `ripemap map "
            f"{path.name} --crs EPSG:32632`. {LOCAL_GRID}"
        )
