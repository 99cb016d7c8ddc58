"""Photos from files and folders, in the order in which they were taken."""

import math
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ripemap_producers.delivery import Message
from ripemap_schemas.envelope import Envelope
from ripemap_schemas.errors import BadPhotoError
from ripemap_schemas.files import find_pictures, name_of, read_picture_file
from ripemap_schemas.tags import read_file_tags

LONGEST_REPLAYED_PAUSE_S = 600


class PhotoFile(NamedTuple):
    clock_s: float
    """Infinite for a photo without a time, which then goes last."""
    path: Path
    drone: str
    lon_lat: tuple[float, float] | None = None


def list_photos(paths: Iterable[Path]) -> list[PhotoFile]:
    return sorted(describe_photo(path) for path in find_pictures(paths))


def describe_photo(path: Path) -> PhotoFile:
    try:
        tags = read_file_tags(path)
    except BadPhotoError:
        # It is sent all the same, so that the atlas lists it with its reason.
        return PhotoFile(math.inf, path, "unknown")
    lon, lat = tags.pose.lon, tags.pose.lat
    lon_lat = None if lon is None or lat is None else (lon, lat)
    return PhotoFile(math.inf if tags.clock_s is None else tags.clock_s, path, tags.drone, lon_lat)


def replay(
    photos: Iterable[PhotoFile], envelope: Envelope, drone: str | None, speed: float | None
) -> Iterator[Message]:
    """Read one photo at a time, at `speed` times real time. Pauses between flights are skipped."""
    due, previous_s = time.monotonic(), -math.inf
    for photo in photos:
        if speed and (pause := photo.clock_s - previous_s) <= LONGEST_REPLAYED_PAUSE_S:
            due += pause / speed
            time.sleep(max(0.0, due - time.monotonic()))
        previous_s = photo.clock_s
        try:
            jpeg, problem = read_picture_file(photo.path), None
        except BadPhotoError as error:
            jpeg, problem = None, str(error)
        addressed = envelope.model_copy(update={"name": name_of(photo.path), "problem": problem})
        yield Message(drone or photo.drone, addressed, jpeg)
