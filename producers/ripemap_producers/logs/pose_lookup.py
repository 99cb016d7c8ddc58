"""Open flight logs, and look up each photo's pose in them."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

from ripemap_common.errors import BadPhotoError, RipemapError
from ripemap_common.files import name_of
from ripemap_common.sheets.tables import read_text
from ripemap_producers.logs.gpx_and_csv import read_gpx, read_table_log
from ripemap_producers.logs.live import LiveTrajectory
from ripemap_producers.logs.mavlink import read_dataflash, read_tlog
from ripemap_producers.logs.mrk import Exposures
from ripemap_producers.logs.px4 import read_ulog
from ripemap_producers.logs.trajectory import Mount, Trajectory
from ripemap_schemas.photo import PhotoTags, Pose

READERS: dict[str, Callable] = {
    ".bin": read_dataflash,
    ".tlog": read_tlog,
    ".ulg": read_ulog,
    ".gpx": read_gpx,
    **dict.fromkeys((".csv", ".tsv", ".txt", ".xlsx"), read_table_log),
}
Log = Trajectory | Exposures | LiveTrajectory
ANGLES = ("yaw", "pitch", "roll")
ASSUMED_YAW = "The yaw is the aircraft's, as the log does not say where the camera pointed."


def has_assumed_yaw(logged: Pose) -> bool:
    """Say whether a log gave only the aircraft's heading, and not the camera's attitude.

    A log that knows the camera's attitude gives its pitch too.
    """
    return logged.yaw is not None and logged.pitch is None


def read_log(path: Path) -> Trajectory | Exposures:
    """Read a flight log with the reader for its suffix."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise RipemapError(f"{path}: no such file")
    if suffix == ".mrk":
        return Exposures(name_of(path), read_text(path))
    if suffix not in READERS:
        raise RipemapError(f"{path}: a log's name must end in {', '.join(READERS)} or .MRK")
    try:
        trajectory = Trajectory(name_of(path), READERS[suffix](path))
    except (RipemapError, ImportError):
        raise
    except Exception as error:
        # These libraries raise all sorts on a damaged file.
        raise RipemapError(f"{path}: not a readable {suffix} log ({error})") from error
    if not trajectory.has_fix:
        raise RipemapError(f"{path}: has no GPS fix with a time")
    return trajectory


class PoseLookup:
    """Finds a photo's pose in several logs, and merges what they know."""

    def __init__(self, logs: Sequence[Log], clock_offset_s: float, mount: Mount) -> None:
        """Keep the logs. `clock_offset_s` is how far the camera's clock is ahead of theirs."""
        self._logs, self._clock_offset_s, self._mount = logs, clock_offset_s, mount
        self._has_warned = False

    def pose_of(self, name: str, tags: PhotoTags) -> Pose:
        """Give the pose from the most exact log, filled in from the others.

        Raises `BadPhotoError` if no log covers the photo.
        """
        time_s = None if tags.clock_s is None else tags.clock_s - self._clock_offset_s
        poses, reasons = [], []
        for log in self._logs:
            try:
                poses.append(self._pose_in(log, name, time_s, tags.pose))
            except BadPhotoError as error:
                reasons.append(str(error))
        if not poses:
            raise BadPhotoError("; ".join(dict.fromkeys(reasons[:3])))
        poses.sort(key=lambda pose: -pose.rank)
        best = poses[0]
        for other in poses[1:]:
            best = best.filled_from(other)
        if aimed := next((pose for pose in poses if pose.pitch is not None), None):
            # One log's measured angles beat another's heading.
            best = best.model_copy(update=aimed.model_dump(include={*ANGLES}, exclude_none=True))
        if tags.pose.yaw is not None and (tags.pose.pitch is not None or has_assumed_yaw(best)):
            # The angles in the photo's own tags beat the airframe's.
            best = best.model_copy(update=dict.fromkeys(ANGLES))
        if has_assumed_yaw(best) and not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"{name}, and any photo like it: {ASSUMED_YAW} Give its tilt with --pitch, and "
                "--mount-yaw if it did not face the nose.",
                stacklevel=1,
            )
        return best

    def _pose_in(self, log: Log, name: str, time_s: float | None, own: Pose) -> Pose:
        if isinstance(log, Exposures):
            return log.pose_of(name, time_s, own)
        if time_s is None:
            raise BadPhotoError("has no time in its tags, by which to find it in a log")
        trajectory = log.around(time_s) if isinstance(log, LiveTrajectory) else log
        return trajectory.pose_at(time_s, self._mount)
