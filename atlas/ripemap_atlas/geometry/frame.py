"""Convert between WGS 84 degrees and a local frame of metres east and north."""

from typing import TypeVar

import numpy as np
import pyproj

from ripemap_atlas.geometry.arrays import Floats

Degrees = TypeVar("Degrees", float, Floats)


class LocalFrame:
    """A transverse Mercator projection about an origin near the orchard.

    It has no zone edges, and works across the antimeridian.

    >>> LocalFrame(180, 0).to_metres(np.array([[-179.999, 0.0]])).round(1).tolist()
    [[111.3, 0.0]]
    """

    def __init__(self, lon: float, lat: float) -> None:
        self.lon, self.lat = float(lon), float(lat)
        self._projection = pyproj.Transformer.from_pipeline(
            f"+proj=tmerc +lon_0={self.lon} +lat_0={self.lat} +ellps=WGS84"
        )

    @classmethod
    def around(cls, lon_lat: Floats) -> "LocalFrame":
        """Make the frame whose origin is the median of (N, 2) positions of (lon, lat)."""
        first = lon_lat[0, 0]
        lon = first + np.median(wrap_degrees(lon_lat[:, 0] - first))
        return cls(wrap_degrees(lon), np.median(lon_lat[:, 1]))

    def to_metres(self, lon_lat: Floats) -> Floats:
        """Convert (N, 2) of (lon, lat) to (N, 2) of (east, north)."""
        return np.column_stack(self._projection.transform(*np.asarray(lon_lat).T))

    def to_degrees(self, points: Floats) -> Floats:
        """Convert (N, 2 or 3) of (east, north, ...) to (N, 2) of (lon, lat). NaN stays NaN."""
        lon_lat = self._projection.transform(points[:, 0], points[:, 1], direction="INVERSE")
        return np.where(np.isfinite(points[:, :1]), np.column_stack(lon_lat), np.nan)

    def to_outline(self, points: Floats) -> Floats:
        """Convert a shape's points to (lon, lat), going past 180 degrees to keep it whole."""
        lon_lat = self.to_degrees(points)
        lon_lat[:, 0] = lon_lat[:1, 0] + wrap_degrees(lon_lat[:, 0] - lon_lat[:1, 0])
        return lon_lat

    def grid_yaw(self, yaw: float, lon: float, lat: float) -> float:
        """Convert a bearing in degrees from true north at (lon, lat) to one from grid north."""
        return float(yaw - wrap_degrees(lon - self.lon) * np.sin(np.radians(lat)))


def wrap_degrees(degrees: Degrees) -> Degrees:
    """Wrap angles into the range from -180 up to 180 degrees."""
    return (degrees + 180) % 360 - 180
