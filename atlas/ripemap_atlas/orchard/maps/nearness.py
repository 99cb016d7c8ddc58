"""Check that a map is of the place that was flown."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from ripemap_atlas.geometry.arrays import Floats
from ripemap_atlas.orchard.trees import NEAR_M
from ripemap_common.errors import RipemapError

EARTH_RADIUS_M = 6_371_000
SAMPLE = 20_000


def check_near(path: Path, trees: pd.DataFrame, flown: Floats) -> None:
    """Raise, naming the likely cause, if none of (N, 2) positions of (lon, lat) is near a tree."""
    places = trees[["lon", "lat"]].to_numpy()
    if not len(flown) or (distance := _distance_m(places, flown)) < NEAR_M:
        return
    cause = "is it the right map, in the right coordinate system?"
    if _distance_m(places[:, ::-1], flown) < NEAR_M:
        cause = "its longitude and latitude are swapped"
    raise RipemapError(f"{path}: lies {distance / 1000:,.0f} km from the flight; {cause}")


def _distance_m(ours: Floats, theirs: Floats) -> float:
    """Give the least great-circle distance between samples of two sets of (lon, lat)."""
    chord = cKDTree(_on_sphere(ours, SAMPLE)).query(_on_sphere(theirs, SAMPLE // 40))[0].min()
    return float(2 * EARTH_RADIUS_M * np.arcsin(min(chord / 2, 1)))


def _on_sphere(lon_lat: Floats, most: int) -> Floats:
    """Convert about `most` positions of (lon, lat) to (N, 3) points on the unit sphere."""
    lon, lat = np.radians(lon_lat[:: 1 + len(lon_lat) // most]).T
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
