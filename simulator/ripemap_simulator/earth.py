"""Place the simulated orchard on the Earth."""

import numpy as np

from ripemap_simulator.arrays import Floats
from ripemap_simulator.scenario import Scenario

GROUND_ALTITUDE_M = 240.0
# The WGS 84 ellipsoid's equatorial radius, and the square of its eccentricity.
EQUATOR_M, ECCENTRICITY_2 = 6_378_137.0, 0.00669437999


def to_lon_lat(scenario: Scenario, bearing_deg: float, positions: Floats) -> Floats:
    """Convert positions (..., 2 or 3) in the orchard's frame to (longitude, latitude) in degrees.

    `bearing_deg` is that of the rows, clockwise from north. The Earth is taken to be flat around
    the scenario's origin.
    """
    bearing, latitude = np.radians([bearing_deg, scenario.lat])
    east = positions[..., 0] * np.cos(bearing) + positions[..., 1] * np.sin(bearing)
    north = positions[..., 1] * np.cos(bearing) - positions[..., 0] * np.sin(bearing)
    w_squared = 1 - ECCENTRICITY_2 * np.sin(latitude) ** 2
    lon = scenario.lon + np.degrees(east * w_squared**0.5 / (EQUATOR_M * np.cos(latitude)))
    lat = scenario.lat + np.degrees(north * w_squared**1.5 / (EQUATOR_M * (1 - ECCENTRICITY_2)))
    return np.stack([(lon + 180) % 360 - 180, lat], axis=-1)
