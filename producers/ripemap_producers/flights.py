"""List the photos of recorded flights, from the files, folders, buckets and videos named."""

import warnings
from collections.abc import Sequence

from ripemap_common.errors import RipemapError
from ripemap_common.files import JPEG_SUFFIXES, UNREAD_SUFFIXES
from ripemap_producers.other_formats import is_unread, skipped_notice, without_jpeg
from ripemap_producers.outgoing import EnvelopeBuilder, OutgoingPhoto
from ripemap_producers.source_files import Listing, SourceFile, list_source
from ripemap_producers.timetable import Timetable, swarm_timetable, timetable_of
from ripemap_producers.urls import without_login
from ripemap_producers.video import VIDEO_SUFFIXES, video_frames


def _photos_in(
    listing: Listing, envelope_builder: EnvelopeBuilder, frame_every_m: float | None
) -> list[OutgoingPhoto]:
    """Give the photos of one source, or else the frames of its videos.

    Videos are used only if there are no photos, which are far sharper.
    """
    entries = [entry for entry in listing.entries if not is_unread(entry)]
    if stills := [e for e in entries if not e.name.lower().endswith((*VIDEO_SUFFIXES, ".srt"))]:
        photos = envelope_builder.outgoing_photos(stills)
    else:
        photos = [
            photo for video in entries for photo in _frames(video, envelope_builder, frame_every_m)
        ]
    return photos + [
        envelope_builder.failed(name, cause) for name, cause in listing.unlisted.items()
    ]


def _frames(
    video: SourceFile, envelope_builder: EnvelopeBuilder, every_m: float | None
) -> list[OutgoingPhoto]:
    try:
        return video_frames(video, envelope_builder, every_m)
    except RipemapError as error:
        # One video that cannot be used must not stop the others.
        return [envelope_builder.failed(video.name, str(error).removeprefix(f"{video.name}: "))]


def list_flights(
    sources: Sequence[str], envelope_builder: EnvelopeBuilder, frame_every_m: float | None
) -> list[list[OutgoingPhoto]]:
    """List the photos of each source, and warn of the files that are skipped.

    A file or folder that cannot be read is listed as a placeholder with a `failure`.
    """
    suffixes = JPEG_SUFFIXES + VIDEO_SUFFIXES + UNREAD_SUFFIXES
    listings = [list_source(source, suffixes) for source in sources]
    for notice in (notice for listing in listings for notice in listing.broken_links):
        warnings.warn(notice, stacklevel=1)
    if skipped := without_jpeg([entry for listing in listings for entry in listing.entries]):
        warnings.warn(skipped_notice(skipped), stacklevel=1)
    flights = [_photos_in(listing, envelope_builder, frame_every_m) for listing in listings]
    photos = [photo for flight in flights for photo in flight]
    if not photos:
        raise RipemapError(f"{', '.join(map(without_login, sources))}: no .jpg or .mp4 files")
    if all(photo.failure for photo in photos):
        others = f"; nor can {len(photos) - 1:,} more be used" if photos[1:] else ""
        raise RipemapError(f"{photos[0].envelope.name}: {photos[0].failure}{others}")
    return flights


def plan_sending(
    sources: Sequence[str],
    envelope_builder: EnvelopeBuilder,
    frame_every_m: float | None,
    swarm: bool,
) -> Timetable:
    """List the sources' photos in the order for sending. With `swarm`, all fly at once."""
    flights = list_flights(sources, envelope_builder, frame_every_m)
    if swarm:
        return swarm_timetable(flights)
    return timetable_of(photo for photos in flights for photo in photos)
