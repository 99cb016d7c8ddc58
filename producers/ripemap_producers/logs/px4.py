"""Samples from a PX4 .ulg log."""

import io
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median
from typing import Any

from ripemap_producers.logs.mavlink import FIX_3D, gimbal_sample
from ripemap_producers.logs.track import Sample, position

GPS, ATTITUDE, LOCAL = "vehicle_gps_position", "vehicle_attitude", "vehicle_local_position"
HOME, GIMBAL = "home_position", "gimbal_device_attitude_status"


def read_ulog(path: Path) -> Iterator[Sample]:
    from pyulog import ULog

    # pyulog prints what it skips.
    with redirect_stdout(io.StringIO()):
        log = ULog(str(path), [GPS, ATTITUDE, LOCAL, HOME, GIMBAL])

    def rows(topic: str) -> list[dict[str, Any]]:
        data: dict = next((d.data for d in log.data_list if (d.name, d.multi_id) == (topic, 0)), {})
        columns = [values.tolist() for values in data.values()]
        return [dict(zip(data, row, strict=True)) for row in zip(*columns, strict=True)]

    fixes = rows(GPS)
    if not (
        lags := [fix["time_utc_usec"] - fix["timestamp"] for fix in fixes if fix["time_utc_usec"]]
    ):
        return
    boot_us = median(lags)

    def when(row: dict[str, Any]) -> float:
        return (boot_us + row["timestamp"]) / 1e6

    for fix in fixes:
        # Since 1.15 they are degrees and metres.
        lon, lat, altitude = (
            (fix["lon"] / 1e7, fix["lat"] / 1e7, fix["alt"] / 1000)
            if "lon" in fix
            else (fix["longitude_deg"], fix["latitude_deg"], fix["altitude_msl_m"])
        )
        yield position(when(fix), lon, lat, fix["fix_type"] >= FIX_3D)
        yield Sample(when(fix), "altitude", (altitude,))
    home_down_m = next((home["z"] for home in rows(HOME)), 0.0)
    for row in rows(LOCAL):
        if row["z_valid"]:
            yield Sample(when(row), "height", (home_down_m - row["z"],))
    for row in rows(ATTITUDE):
        yield Sample(when(row), "airframe", _quaternion(row))
    for row in rows(GIMBAL):
        yield gimbal_sample(when(row), row["device_flags"], _quaternion(row))


def _quaternion(row: dict[str, Any]) -> tuple[float, ...]:
    return tuple(row[f"q[{part}]"] for part in range(4))
