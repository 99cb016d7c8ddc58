"""Read DJI's Timestamp.MRK, which has the RTK position of each photo of one flight."""

import math
import re
from pathlib import PurePath
from typing import NamedTuple

from pydantic import ValidationError

from ripemap_common.errors import BadPhotoError, RipemapError
from ripemap_schemas.photo import Pose

GPS_EPOCH_S, WEEK_S, LEAP_SECONDS = 315_964_800, 7 * 24 * 3600, 18
NUMBER = r"(-?\d{1,9}(?:\.\d{1,15})?)"
LINE = re.compile(
    rf"(\d{{1,6}}) {NUMBER} \[(\d{{1,5}})\] {NUMBER},N {NUMBER},E {NUMBER},V {NUMBER},Lat "
    rf"{NUMBER},Lon {NUMBER},Ellh {NUMBER}, ?{NUMBER}, ?{NUMBER} (\d{{1,3}}),Q",
    re.ASCII | re.IGNORECASE,
)
PHOTO_NUMBER = re.compile(r"(\d{4})(?:_[A-Z]+(?:_[A-Z]+)?)?$", re.IGNORECASE)
# The quality flag of an RTK fix, and the least error that is assumed without one.
FIXED, LEAST_UNFIXED_SIGMA_M = 50, 0.5
# A line must agree this well with its photo's tags, allowing for time zones. These are judgements.
FURTHEST_FROM_TAGS_M, CLOCK_SLACK_S, ZONE_STEP_S = 30, 60, 900


class Exposure(NamedTuple):
    """One line of the file: when a photo was taken, in UTC, and where, if there was a fix."""

    time_s: float
    pose: Pose | None


class Exposures:
    """The lines of one MRK file, by photo number."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self._by_number: dict[int, Exposure] = {}
        for number, line in enumerate(text.splitlines(), 1):
            if not line.strip():
                continue
            try:
                if not (fields := LINE.match(" ".join(line.split()))):
                    raise ValueError
                self._by_number[int(fields[1])] = _exposure(*map(float, fields.groups()[1:]))
            except (ValueError, ValidationError):
                raise RipemapError(
                    f"{name}, line {number}: cut off, or not a line of MRK"
                ) from None
        if not self._by_number:
            raise RipemapError(f"{name}: is empty")

    def pose_of(self, photo_name: str, time_s: float | None, own: Pose) -> Pose:
        """Find a photo's position by the number in its name, or else by its time.

        Raises `BadPhotoError` if it has no line, or if the line disagrees with the photo's time or
        with `own`, the pose in its tags.
        """
        if numbered := PHOTO_NUMBER.search(PurePath(photo_name).stem):
            exposure = self._by_number.get(int(numbered[1]))
        else:
            near = (e for e in self._by_number.values() if time_s and -0.5 <= e.time_s - time_s < 1)
            exposure = min(near, key=lambda each: abs(each.time_s - (time_s or 0)), default=None)
        if exposure is None:
            raise BadPhotoError(f"{self.name} has no line for it")
        if exposure.pose is None:
            raise BadPhotoError(f"no GPS fix in {self.name} for it")
        # Numbers start again with each flight. A camera's clock may be in any time zone.
        lag_s = 0 if time_s is None else time_s - exposure.time_s
        near_in_time = (
            abs(lag_s) < 15 * 3600 and abs(math.remainder(lag_s, ZONE_STEP_S)) < CLOCK_SLACK_S
        )
        if not near_in_time or (
            own.lon is not None and own.metres_from(exposure.pose) > FURTHEST_FROM_TAGS_M
        ):
            raise BadPhotoError(f"its line in {self.name} is of another place or time")
        return exposure.pose


def _exposure(*fields: float) -> Exposure:
    seconds, week, _, _, _, lat, lon, altitude, *sigmas, _, quality = fields
    time_s = GPS_EPOCH_S + week * WEEK_S + seconds - LEAP_SECONDS
    if not quality or (lon, lat) == (0, 0):
        return Exposure(time_s, None)
    # The position is the sensor's: DJI has already added the line's offsets from the antenna.
    pose = Pose(
        lon=lon,
        lat=lat,
        altitude_m=altitude,
        sigma_m=max(*sigmas, 0.01 if quality == FIXED else LEAST_UNFIXED_SIGMA_M),
        source="rtk" if quality == FIXED else "log",
    )
    return Exposure(time_s, pose)
