"""A flat map of one place, in metres east and north."""

from typing import TypeVar

import numpy as np
import pyproj

from ripemap_atlas.geometry.arrays import Floats

Degrees = TypeVar("Degrees", float, Floats)


class LocalFrame:
    """Transverse Mercator about an origin, so zone edges and the antimeridian do not matter.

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
        """The frame about the middle of some (lon, lat) rows."""
        first = lon_lat[0, 0]
        lon = first + np.median(wrap_degrees(lon_lat[:, 0] - first))
        return cls(wrap_degrees(lon), np.median(lon_lat[:, 1]))

    def to_metres(self, lon_lat: Floats) -> Floats:
        return np.column_stack(self._projection.transform(*np.asarray(lon_lat).T))

    def to_degrees(self, points: Floats) -> Floats:
        """Rows of (east, north, ...) to rows of (lon, lat). NaN stays NaN."""
        lon_lat = self._projection.transform(points[:, 0], points[:, 1], direction="INVERSE")
        return np.where(np.isfinite(points[:, :1]), np.column_stack(lon_lat), np.nan)

    def to_outline(self, points: Floats) -> Floats:
        """As `to_degrees`, but past 180 degrees where that keeps a shape in one piece."""
        lon_lat = self.to_degrees(points)
        lon_lat[:, 0] = lon_lat[:1, 0] + wrap_degrees(lon_lat[:, 0] - lon_lat[:1, 0])
        return lon_lat

    def grid_yaw(self, yaw: float, lon: float, lat: float) -> float:
        """A bearing from true north at some place, as one from this map's north."""
        return float(yaw - wrap_degrees(lon - self.lon) * np.sin(np.radians(lat)))


def wrap_degrees(degrees: Degrees) -> Degrees:
    return (degrees + 180) % 360 - 180
