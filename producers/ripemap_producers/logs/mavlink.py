"""Read samples from MAVLink, live or in a .tlog, and from ArduPilot's DataFlash (.bin) logs."""

import io
import math
import os
from collections.abc import Iterator
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import Any

from ripemap_producers.logs.attitude import from_angles
from ripemap_producers.logs.trajectory import Sample, position

FIX_3D = 3
# These are bits of MAVLink's GIMBAL_DEVICE_FLAGS.
YAW_LOCK, YAW_FROM_NOSE, YAW_FROM_NORTH = 16, 32, 64
# A clock that says less has not yet been set by GPS.
SET_CLOCK_S = 1.2e9
# A GPS fix counts for this long after the receiver last reported it. This is a judgement.
FIX_LAPSES_S = 5


def mavutil() -> Any:
    """Import pymavlink's `mavutil`, set to MAVLink 2, which also reads MAVLink 1."""
    os.environ.setdefault("MAVLINK20", "1")
    os.environ.setdefault("MAVLINK_DIALECT", "ardupilotmega")
    from pymavlink import mavutil

    return mavutil


class MavlinkReader:
    """Turns MAVLink messages into samples, for the first vehicle that it hears.

    Times are by that vehicle's own clock, as a message may be read late. They are those of
    arrival only for a vehicle that never gives the time.
    """

    def __init__(self) -> None:
        self._system: int | None = None
        self._boot_s: float | None = None
        self._lag_s: float | None = None
        self._gives_time = self._had_fix = False
        self._up_s = 0.0
        self._fix_until_s = -math.inf

    def samples(self, message: Any, received_s: float) -> Iterator[Sample]:
        """Yield the samples in one message, which was received at that Unix time."""
        kind = message.get_type()
        if kind in ("GPS_RAW_INT", "GLOBAL_POSITION_INT") and self._system is None:
            self._system = message.get_srcSystem()
        if kind == "BAD_DATA" or self._system not in (None, message.get_srcSystem()):
            return
        # A gimbal has a clock of its own, so its messages take the autopilot's latest time.
        if kind in ("GLOBAL_POSITION_INT", "ATTITUDE", "SYSTEM_TIME"):
            if message.time_boot_ms / 1000 < self._up_s - FIX_LAPSES_S:
                self._boot_s = None  # It has started anew.
            self._up_s = message.time_boot_ms / 1000
        if kind == "SYSTEM_TIME":
            self._gives_time = True
            if (utc_s := message.time_unix_usec / 1e6) > SET_CLOCK_S:
                self._boot_s = utc_s - self._up_s if self._up_s else None
                self._lag_s = utc_s - received_s
        if self._gives_time and self._lag_s is None:
            return
        now = received_s + (self._lag_s or 0) if self._boot_s is None else self._boot_s + self._up_s
        # Before any fix, this machine's clock may be set within an earlier flight.
        self._had_fix |= kind == "GPS_RAW_INT" and message.fix_type >= FIX_3D
        if kind == "GPS_RAW_INT":
            # The estimator goes on giving positions when the receiver has none.
            self._fix_until_s = received_s + FIX_LAPSES_S if message.fix_type >= FIX_3D else 0
        elif self._fix_until_s == 0 and not self._had_fix:
            return
        elif kind == "GLOBAL_POSITION_INT":
            has_fix = self._fix_until_s == -math.inf or received_s <= self._fix_until_s
            yield position(now, message.lon / 1e7, message.lat / 1e7, has_fix)
            yield Sample(now, "altitude", (message.alt / 1000,))
            yield Sample(now, "height", (message.relative_alt / 1000,))
            if message.hdg <= 36_000:
                yield Sample(now, "heading", from_angles(message.hdg / 100))
        elif kind == "ATTITUDE":
            angles = (message.yaw, message.pitch, message.roll)
            if all(map(math.isfinite, angles)):
                yield Sample(now, "airframe", from_angles(*map(math.degrees, angles)))
        elif kind == "GIMBAL_DEVICE_ATTITUDE_STATUS":
            yield gimbal_sample(now, message.flags, tuple(message.q))
        elif kind == "MOUNT_ORIENTATION" and math.isfinite(
            message.yaw + message.pitch + message.roll
        ):
            yield Sample(now, "gimbal", from_angles(message.yaw, message.pitch, message.roll))


def gimbal_sample(time_s: float, flags: int, attitude: tuple[float, ...]) -> Sample:
    """Make a sample of a gimbal's report, whose flags say if its yaw is from north."""
    from_north = flags & YAW_FROM_NORTH or (flags & YAW_LOCK and not flags & YAW_FROM_NOSE)
    return Sample(time_s, "camera" if from_north else "gimbal", attitude)


def _messages(reader: Any, path: Path, kinds: set[str] | None = None) -> Iterator[Any]:
    # pymavlink prints what it skips.
    with redirect_stdout(io.StringIO()), closing(reader(str(path))) as log:
        while message := log.recv_match(type=kinds):
            yield message


def read_tlog(path: Path) -> Iterator[Sample]:
    """Read the samples of a ground station's telemetry log."""
    reader = MavlinkReader()
    for message in _messages(mavutil().mavlogfile, path):
        yield from reader.samples(message, message._timestamp)


def read_dataflash(path: Path) -> Iterator[Sample]:
    """Read the samples of a log that ArduPilot wrote on board."""
    from pymavlink.DFReader import DFReader_binary

    for message in _messages(DFReader_binary, path, {"GPS", "POS", "ATT", "MNT"}):
        kind, fields, now = message.get_type(), message.to_dict(), message._timestamp
        if fields.get("I", 0):
            continue  # A second receiver or gimbal.
        if kind == "GPS":
            yield position(now, fields["Lng"], fields["Lat"], fields["Status"] >= FIX_3D)
            yield Sample(now, "altitude", (fields["Alt"],))
        elif kind == "ATT":
            yield Sample(
                now, "airframe", from_angles(fields["Yaw"], fields["Pitch"], fields["Roll"])
            )
        elif kind == "MNT" and math.isfinite(fields.get("YawB", math.nan)):
            yield Sample(
                now, "gimbal", from_angles(fields["YawB"], fields["Pitch"], fields["Roll"])
            )
        # The height has had three names over the years.
        for name in fields.keys() & {"RelHomeAlt", "RAlt", "RelAlt"}:
            if name != "RelAlt" or kind == "GPS":
                yield Sample(now, "height", (fields[name],))
