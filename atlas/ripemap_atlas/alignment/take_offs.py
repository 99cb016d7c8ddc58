"""Split a flight at its battery swaps, and put all its cameras' heights on one datum.

Heights in the tags count from the launch point, and GPS has another bias after each start. The
limits are judgements.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import median_filter

from ripemap_atlas.geometry.arrays import Floats, Indices
from ripemap_schemas.photo import PhotoTags

# A pause is long enough to land in if it lasts this long, and this many times the usual one.
SHORTEST_LANDING_S, USUAL_PAUSES = 60.0, 5
# The launch point has moved if its altitude changes by this much, and this many times its noise.
LEAST_STEP_M, USUAL_STEPS = 0.75, 10


def take_offs(tags: Sequence[PhotoTags]) -> Indices:
    """Number the take-off of each of a flight's photos, which are in time order."""
    pauses = np.diff([each.clock_s or 0 for each in tags])
    if not len(pauses):
        return np.zeros(len(tags), np.intp)
    has_landed = pauses > max(SHORTEST_LANDING_S, USUAL_PAUSES * np.median(pauses))
    launches = np.nan_to_num(_launch_altitudes(tags))
    noise = np.median(np.abs(np.diff(launches)))
    steps = np.abs(np.diff(median_filter(launches, 5, mode="nearest")))
    return np.append(0, np.cumsum(has_landed | (steps > max(LEAST_STEP_M, USUAL_STEPS * noise))))


def levels_on_one_datum(tags: Sequence[PhotoTags], take_off: Indices, tagged_m: Floats) -> Floats:
    """Give each camera's level, allowing for the altitude of each launch point.

    `tagged_m` are the levels by the tags' heights alone, and most photos stay at theirs. Without
    RTK, a barometer's height is steadier than GPS's altitude, so only its datum is changed.
    """
    launches = _launch_altitudes(tags)
    if np.isnan(launches).any():
        return tagged_m
    usual = np.array([np.median(launches[take_off == n]) for n in range(take_off[-1] + 1)])
    is_rtk = [each.pose.source == "rtk" for each in tags]
    altitudes = np.array([each.pose.height_m for each in tags], float)
    altitudes += np.where(is_rtk, launches, usual[take_off])
    return altitudes + np.quantile(tagged_m - altitudes, 0.5, method="lower")


def _launch_altitudes(tags: Sequence[PhotoTags]) -> Floats:
    """Give the altitude from which each photo's height counts; NaN if it is not known."""
    poses = np.array([(each.pose.altitude_m, each.pose.height_m) for each in tags], float)
    return poses[:, 0] - poses[:, 1]
