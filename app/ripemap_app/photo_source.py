"""Where photos come from, and what the user says about them. A drone imports this."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ripemap_common.errors import RipemapError
from ripemap_producers.flights import plan_sending
from ripemap_producers.logs.pose_lookup import Log, PoseLookup, read_log
from ripemap_producers.logs.trajectory import Mount
from ripemap_producers.outgoing import EnvelopeBuilder
from ripemap_producers.timetable import Timetable
from ripemap_schemas.envelope import Envelope


@dataclass(frozen=True)
class PhotoSource:
    """The photos to read, with all that their own tags do not say."""

    places: Sequence[str]
    """Files, folders or URLs, of photos or videos."""
    envelope: Envelope
    """The names that every photo gets, and the pose and lens for those whose tags lack them."""
    drone: str | None = None
    logs: Sequence[Path] = ()
    """Flight logs, which give poses."""
    clock_offset_s: float = 0
    """How far the camera's clock is ahead of the logs' UTC."""
    fixed_mount: bool = False
    """Whether the camera tilts with the airframe, and is not on a gimbal."""
    mount_yaw: float = 0
    frame_every_m: float | None = None
    """The distance between the frames that are taken from a video."""
    speed: float | None = None
    """Replay at this many times real time. None sends at full speed."""
    swarm: bool = False
    """Replay each place as a drone of its own, all at once."""

    def envelope_builder(self, *live_logs: Log) -> EnvelopeBuilder:
        """Read the flight logs, and give what makes each photo's envelope."""
        pitch = self.envelope.pose.pitch
        if self.fixed_mount and pitch is None:
            raise RipemapError("--mount fixed needs --pitch, the camera's tilt on a level airframe")
        logs = [*live_logs, *map(read_log, self.logs)]
        mount = Mount(self.fixed_mount, pitch, self.mount_yaw)
        poses = PoseLookup(logs, self.clock_offset_s, mount) if logs else None
        return EnvelopeBuilder(self.envelope, self.drone, poses)

    def timetable(self) -> Timetable:
        """List the photos in the order in which they are to be sent."""
        return plan_sending(self.places, self.envelope_builder(), self.frame_every_m, self.swarm)
