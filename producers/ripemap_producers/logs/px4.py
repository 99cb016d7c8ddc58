"""Read samples from a PX4 ULog (.ulg) file."""

import io
import math
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median
from typing import Any

from ripemap_producers.logs.attitude import degrees_apart, from_angles, multiply, to_angles
from ripemap_producers.logs.mavlink import FIX_3D, gimbal_sample
from ripemap_producers.logs.trajectory import Sample, Trajectory, position

# The receiver that PX4 chose, by its new and its old name, and failing that the first receiver.
GPS_TOPICS = ("vehicle_gnss", "vehicle_gps_position", "sensor_gnss", "sensor_gps")
# Each naming of longitude, latitude and altitude, with its units to a degree and to a metre.
GPS_FIELDS = (
    ("longitude", "latitude", "altitude_msl", 1, 1),
    ("longitude_deg", "latitude_deg", "altitude_msl_m", 1, 1),
    ("lon", "lat", "alt", 1e7, 1000),
)
ATTITUDE, LOCAL, HOME = "vehicle_attitude", "vehicle_local_position", "home_position"
GIMBAL, CAPTURE = "gimbal_device_attitude_status", "camera_capture"
# Chosen, not tuned: an airframe does not turn this far in the 50 ms between its logged attitudes.
LEAST_GIMBAL_ANGLE = 15
# Many cameras write only whole seconds, so a capture stands for this long on either side.
CAPTURE_SLACK_S = 1.0
Row = dict[str, Any]


def read_ulog(path: Path) -> Iterator[Sample]:
    """Read positions and attitudes. What a gimbal was only told to do is not read."""
    from pyulog import ULog

    # pyulog prints what it skips.
    with redirect_stdout(io.StringIO()):
        log = ULog(str(path), [*GPS_TOPICS, ATTITUDE, LOCAL, HOME, GIMBAL, CAPTURE])

    def rows(topic: str) -> list[Row]:
        data: dict = next((d.data for d in log.data_list if (d.name, d.multi_id) == (topic, 0)), {})
        # vehicle_gnss nests the receiver's report, which has a timestamp of its own.
        data = {name.removeprefix("receiver."): values for name, values in data.items()} | data
        columns = [values.tolist() for values in data.values()]
        return [dict(zip(data, row, strict=True)) for row in zip(*columns, strict=True)]

    fixes: list[Row] = next(filter(None, map(rows, GPS_TOPICS)), [])
    if not (
        lags := [fix["time_utc_usec"] - fix["timestamp"] for fix in fixes if fix["time_utc_usec"]]
    ):
        return
    boot_us = median(lags)

    def when(row: Row) -> float:
        return (boot_us + row["timestamp"]) / 1e6

    lon, lat, altitude, degree, metre = next(
        (fields for fields in GPS_FIELDS if fields[0] in fixes[0]), GPS_FIELDS[0]
    )
    for fix in fixes:
        yield position(when(fix), fix[lon] / degree, fix[lat] / degree, fix["fix_type"] >= FIX_3D)
        yield Sample(when(fix), "altitude", (fix[altitude] / metre,))
    home_down_m = next((home["z"] for home in rows(HOME)), 0.0)
    for row in rows(LOCAL):
        if row["z_valid"]:
            yield Sample(when(row), "height", (home_down_m - row["z"],))
    airframe = [Sample(when(row), "airframe", _quaternion(row)) for row in rows(ATTITUDE)]
    yield from airframe
    # PX4 logs the gimbal's own reports only if it is told to.
    if reports := rows(GIMBAL):
        for row in reports:
            yield gimbal_sample(when(row), row["device_flags"], _quaternion(row))
    else:
        captures = [Sample(when(row), "camera", _quaternion(row)) for row in rows(CAPTURE)]
        yield from _gimbal_at_captures(captures, Trajectory(path.name, airframe))


def _gimbal_at_captures(captures: Sequence[Sample], airframe: Trajectory) -> Iterator[Sample]:
    """Give the gimbal's attitude around each capture at which PX4 knew it.

    A capture has the gimbal's attitude if that reported in the last second, and otherwise the
    airframe's, with nothing to say which. So only one that is unlike the airframe's counts.
    """
    moments = [-math.inf, *(capture.time_s for capture in captures), math.inf]
    for (now, _, camera), before, after in zip(captures, moments, moments[2:], strict=False):
        body, gimbal = airframe.at("airframe", now), None
        if body and math.hypot(*camera) > 0.5 and degrees_apart(body, camera) > LEAST_GIMBAL_ANGLE:
            gimbal = multiply(from_angles(-to_angles(body)[0]), camera)
        for time_s in (
            max(now - CAPTURE_SLACK_S, (before + now) / 2),
            min(now + CAPTURE_SLACK_S, (now + after) / 2),
        ):
            yield Sample(time_s, "gimbal", gimbal or ())


def _quaternion(row: Row) -> tuple[float, ...]:
    return tuple(row[f"q[{part}]"] for part in range(4))
