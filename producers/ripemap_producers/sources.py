"""From what a user names (files, folders, buckets and videos) to a timetable of shots."""

from collections.abc import Sequence

from ripemap_producers.listing import list_entries
from ripemap_producers.shots import Describer, Shot, Timetable, swarm_timetable, timetable_of
from ripemap_producers.video import VIDEO_SUFFIXES, video_shots
from ripemap_schemas.errors import RipemapError
from ripemap_schemas.files import JPEG_SUFFIXES
from ripemap_schemas.urls import without_login


def _list_shots(source: str, describer: Describer, frame_every_m: float | None) -> list[Shot]:
    """A folder's videos count only if it has no photos, which are far sharper."""
    entries = list_entries(source, JPEG_SUFFIXES) or list_entries(source, VIDEO_SUFFIXES)
    videos = [e for e in entries if e.name.lower().endswith((*VIDEO_SUFFIXES, ".srt"))]
    if videos:
        return [shot for video in videos for shot in video_shots(video, describer, frame_every_m)]
    return describer.shots_of(entries)


def list_flights(
    sources: Sequence[str], describer: Describer, frame_every_m: float | None
) -> list[list[Shot]]:
    """The shots of each source."""
    flights = [_list_shots(source, describer, frame_every_m) for source in sources]
    if not any(flights):
        raise RipemapError(f"{', '.join(map(without_login, sources))}: no .jpg or .mp4 files")
    return flights


def plan_sending(
    sources: Sequence[str], describer: Describer, frame_every_m: float | None, swarm: bool
) -> Timetable:
    flights = list_flights(sources, describer, frame_every_m)
    if swarm:
        return swarm_timetable(flights)
    return timetable_of(shot for shots in flights for shot in shots)
