"""Place the simulated orchard on the Earth."""

import numpy as np

from ripemap_simulator.orchard import Floats
from ripemap_simulator.scenario import Scenario

GROUND_ALTITUDE_M = 240.0
EQUATOR_M, ECCENTRICITY_2 = 6_378_137.0, 0.00669437999


def to_lon_lat(scenario: Scenario, bearing_deg: float, places: Floats) -> Floats:
    bearing, latitude = np.radians([bearing_deg, scenario.lat])
    east = places[..., 0] * np.cos(bearing) + places[..., 1] * np.sin(bearing)
    north = places[..., 1] * np.cos(bearing) - places[..., 0] * np.sin(bearing)
    flattening = 1 - ECCENTRICITY_2 * np.sin(latitude) ** 2
    lon = scenario.lon + np.degrees(east * flattening**0.5 / (EQUATOR_M * np.cos(latitude)))
    lat = scenario.lat + np.degrees(north * flattening**1.5 / (EQUATOR_M * (1 - ECCENTRICITY_2)))
    return np.stack([(lon + 180) % 360 - 180, lat], axis=-1)
