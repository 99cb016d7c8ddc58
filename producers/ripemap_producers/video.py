"""Choose frames of a video by the distance flown, with poses from its DJI subtitles."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial

from ripemap_common.errors import BadPhotoError, RipemapError
from ripemap_producers.logs.srt import Cue, Subtitles, read_srt
from ripemap_producers.logs.trajectory import Mount
from ripemap_producers.outgoing import EnvelopeBuilder, OutgoingPhoto
from ripemap_producers.source_files import SourceFile, sibling
from ripemap_producers.video_decoder import VideoDecoder
from ripemap_schemas.photo import ORDINARY_GPS_SIGMA_M, Lens, PhotoTags, Pose
from ripemap_schemas.tags.lens import known_sensor_shape, px_per_35mm

VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv")
DRONE = "DJI video"
# With a common lens, frames this far apart overlap by about three quarters.
STEP_PER_HEIGHT, SHORTEST_STEP_M, UNKNOWN_HEIGHT_M = 0.2, 1.0, 15.0
CANDIDATE_EVERY_S = 0.1


def video_frames(
    entry: SourceFile, envelope_builder: EnvelopeBuilder, every_m: float | None
) -> list[OutgoingPhoto]:
    """Give the chosen frames of a video, as photos to be sent.

    `entry` is the video or its subtitles. Subtitles alone give poses, but no pictures. `every_m` is
    the distance between frames, which by default grows with the drone's height.
    """
    video: SourceFile | None = entry
    if entry.name.lower().endswith(".srt"):
        text, video = entry, next(filter(None, map(partial(sibling, entry), VIDEO_SUFFIXES)), None)
    elif found := sibling(entry, ".srt"):
        text = found
    else:
        raise RipemapError(
            f"{entry.name}: has no .SRT beside it; turn on the drone's video captions"
        )
    try:
        subtitles = read_srt(text.name, text.read().decode("utf-8-sig", "replace"))
    except BadPhotoError as error:
        raise RipemapError(f"{text.name}: {error}") from error
    decoder = VideoDecoder(video or entry, video is not None)
    starts = [cue.start_s for cue in subtitles.cues]
    frames = []
    for time_s, pose in _choose_frames(subtitles, decoder.duration_s, every_m):
        cue = subtitles.cues[max(bisect_right(starts, time_s) - 1, 0)]
        frames.append(_outgoing_frame(decoder, envelope_builder, time_s, pose, cue))
    if not frames:
        raise RipemapError(f"{text.name}: has no position within the time of its video")
    decoder.last_s = time_s
    return frames


def _choose_frames(
    subtitles: Subtitles, duration_s: float, every_m: float | None
) -> Iterator[tuple[float, Pose]]:
    """Yield a time and a pose whenever the drone has moved far enough from the last frame."""
    sigma_m = max(ORDINARY_GPS_SIGMA_M, subtitles.rounding_m / 3)
    last, tick = None, -1
    ends = [*(cue.start_s for cue in subtitles.cues[1:]), subtitles.cues[-1].start_s]
    for cue, end_s in zip(subtitles.cues, ends, strict=True):
        first = max(tick + 1, math.ceil(cue.start_s / CANDIDATE_EVERY_S - 1e-6))
        until_s = min(end_s, cue.start_s + 5, duration_s)
        for tick in range(first, math.floor(until_s / CANDIDATE_EVERY_S + 1e-6) + 1):
            with suppress(BadPhotoError):
                pose = subtitles.trajectory.pose_at(
                    time_s := round(tick * CANDIDATE_EVERY_S, 3), Mount()
                )
                height_m = UNKNOWN_HEIGHT_M if pose.height_m is None else pose.height_m
                step_m = every_m or max(SHORTEST_STEP_M, STEP_PER_HEIGHT * height_m)
                if last is None or pose.metres_from(last) >= step_m:
                    last = pose
                    yield time_s, pose.model_copy(update={"sigma_m": sigma_m})


def _outgoing_frame(
    decoder: VideoDecoder, envelope_builder: EnvelopeBuilder, time_s: float, pose: Pose, cue: Cue
) -> OutgoingPhoto:
    began = cue.taken_at - timedelta(seconds=cue.start_s) if cue.taken_at else decoder.began
    taken_at = began and began + timedelta(seconds=time_s)
    focal = envelope_builder.envelope.focal_35mm or cue.focal_35mm
    pose = pose.filled_from(envelope_builder.envelope.pose)
    name = f"{decoder.entry.name}#t={time_s:g}"
    # A model in the frame's own tags would change its bytes, and so count a stored frame again.
    shape = known_sensor_shape(decoder.model, decoder.size)
    envelope = envelope_builder.envelope.model_copy(
        update={"name": name, "pose": pose, "focal_35mm": focal, "sensor_shape": shape}
    )
    focal_px = (focal or 0) * px_per_35mm(decoder.size, shape)
    tags = PhotoTags(
        width=decoder.size[0],
        height=decoder.size[1],
        taken_at=taken_at.isoformat() if taken_at else None,
        pose=pose,
        lens=Lens(focal_x=focal_px, focal_y=focal_px) if focal else None,
    )
    return OutgoingPhoto(
        envelope, tags, envelope_builder.drone or DRONE, partial(decoder.jpeg_at, time_s, taken_at)
    )
