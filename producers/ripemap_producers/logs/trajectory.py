"""Interpolate a drone's pose at any moment from the samples of its log."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from ripemap_common.errors import BadPhotoError
from ripemap_producers.logs import attitude
from ripemap_schemas.photo import Pose

# Nothing is interpolated across a longer gap between samples. This is a judgement.
LONGEST_GAP_S = 5.0
LATEST_S = 3e10
Kind = Literal["position", "altitude", "height", "heading", "airframe", "camera", "gimbal"]
"""What a sample measures. The yaw of "camera" is from north, and of "gimbal" from the nose."""


class Sample(NamedTuple):
    """One measurement in a log."""

    time_s: float
    """UTC."""
    kind: Kind
    values: tuple[float, ...]
    """(lon, lat), or nothing while there is no fix; metres; or a quaternion."""


class Mount(NamedTuple):
    """How a camera sits on its airframe, for logs that do not say where it points."""

    fixed: bool = False
    pitch: float | None = None
    yaw: float = 0.0


def position(time_s: float, lon: float, lat: float, has_fix: bool = True) -> Sample:
    """Make a position sample, which has no values if there is no valid fix."""
    # Receivers write (0, 0) while they have no fix.
    real = has_fix and abs(lon) <= 180 and abs(lat) <= 90 and (lon, lat) != (0, 0)
    return Sample(time_s, "position", (lon, lat) if real else ())


def _utc_text(time_s: float) -> str:
    return f"{datetime.fromtimestamp(max(time_s, 0), UTC):%Y-%m-%d %H:%M:%S}"


class Trajectory:
    """The samples of one log, sorted by kind and time. `name` is shown in messages."""

    def __init__(self, name: str, samples: Iterable[Sample]) -> None:
        self.name = name
        self._series: dict[Kind, list[Sample]] = defaultdict(list)
        for sample in samples:
            if _is_plausible(sample):
                self._series[sample.kind].append(sample)
        for series in self._series.values():
            series.sort(key=lambda sample: sample.time_s)

    @property
    def has_fix(self) -> bool:
        return any(sample.values for sample in self._series["position"])

    def pose_at(self, time_s: float, mount: Mount) -> Pose:
        """Give the camera's pose at a time.

        Raises `BadPhotoError` where the log has no position; it never extrapolates.
        """
        place = self.at("position", time_s)
        if place is None:
            raise BadPhotoError(self._why_no_position(time_s))
        metres = {f"{kind}_m": self.at(kind, time_s) for kind in ("altitude", "height")}
        return Pose(
            lon=place[0],
            lat=place[1],
            **{key: round(value[0], 3) for key, value in metres.items() if value},  # type: ignore[arg-type]
            **self._camera_at(time_s, mount),
            source="log",
        )

    def at(self, kind: Kind, time_s: float) -> tuple[float, ...] | None:
        """Interpolate the values of one kind linearly. Gives None where the log has a gap."""
        series = self._series[kind]
        index = bisect_left(series, time_s - 1e-6, key=lambda sample: sample.time_s)
        if index < len(series) and series[index].time_s <= time_s + 1e-6:
            return series[index].values or None
        if not 0 < index < len(series):
            return None
        (start, _, before), (end, _, after) = series[index - 1 : index + 1]
        if not (before and after) or end - start > LONGEST_GAP_S:
            return None
        share = (time_s - start) / (end - start)
        if len(before) == 4:
            return attitude.interpolate(before, after, share)
        if kind == "position":
            lon = before[0] + share * math.remainder(after[0] - before[0], 360)
            return math.remainder(lon, 360), before[1] + share * (after[1] - before[1])
        return (before[0] + share * (after[0] - before[0]),)

    def _camera_at(self, time_s: float, mount: Mount) -> dict[str, Any]:
        """Give those of the camera's angles that the log and the mount determine."""
        airframe = self.at("airframe", time_s)
        nose = airframe or self.at("heading", time_s)
        heading = attitude.to_angles(nose)[0] if nose else None
        camera = self.at("camera", time_s)
        if not camera and heading is not None and (gimbal := self.at("gimbal", time_s)):
            camera = attitude.multiply(attitude.from_angles(heading), gimbal)
        if not camera and airframe and mount.fixed and mount.pitch is not None:
            camera = attitude.multiply(airframe, attitude.from_angles(mount.yaw, mount.pitch))
        if not camera and (gimbal := self.at("gimbal", time_s)):
            return {"pitch": attitude.to_angles(gimbal)[1]}
        if camera:
            return dict(zip(("yaw", "pitch", "roll"), attitude.to_angles(camera), strict=True))
        # A gimbal takes out the airframe's tilt, and follows only its heading.
        return {} if heading is None else {"yaw": math.remainder(heading + mount.yaw, 360)}

    def _why_no_position(self, time_s: float) -> str:
        positions = self._series["position"]
        if positions and not positions[0].time_s <= time_s <= positions[-1].time_s:
            return (
                f"taken at {_utc_text(time_s)} UTC, outside {self.name}, which runs from "
                f"{_utc_text(positions[0].time_s)} to {_utc_text(positions[-1].time_s)}; "
                "if the camera's clock is ahead of that, say by how much with --clock-offset"
            )
        return f"no GPS fix in {self.name} at {_utc_text(time_s)} UTC"


def _is_plausible(sample: Sample) -> bool:
    in_range = 0 <= sample.time_s < LATEST_S and all(abs(value) < 12_000 for value in sample.values)
    return in_range and (len(sample.values) != 4 or math.hypot(*sample.values) > 0.5)
