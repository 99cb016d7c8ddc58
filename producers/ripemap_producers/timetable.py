"""Put photos in the order in which they were taken, and replay them at that pace."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ripemap_common.limits import LONGEST_KEY
from ripemap_producers.outgoing import OutgoingPhoto

# A longer pause is taken to lie between two flights. This is a judgement.
LONGEST_REPLAYED_PAUSE_S = 600
Timetable = list[tuple[float, OutgoingPhoto]]
"""Photos in order, each with the seconds from the start of the replay at which it is due."""


def timetable_of(photos: Iterable[OutgoingPhoto]) -> Timetable:
    """Sort photos by time, and give each its delay. Pauses between flights are left out."""
    timetable, due_s, previous_s = [], 0.0, -math.inf
    for photo in sorted(photos, key=lambda photo: photo.clock_s):
        if (pause := photo.clock_s - previous_s) <= LONGEST_REPLAYED_PAUSE_S:
            due_s += pause
        previous_s = photo.clock_s
        timetable.append((due_s, photo))
    return timetable


def swarm_timetable(flights: Sequence[Sequence[OutgoingPhoto]]) -> Timetable:
    """Merge flights as if all took off at once.

    If several were flown by the same drone, each gets a number after that drone's name.
    """
    uses = Counter(drone for photos in flights for drone in {photo.drone for photo in photos})
    timetable = []
    for number, photos in enumerate(flights, 1):
        for due_s, photo in timetable_of(photos):
            renamed = f"{photo.drone[: LONGEST_KEY - 10]} #{number}"
            timetable.append(
                (due_s, photo._replace(drone=renamed) if uses[photo.drone] > 1 else photo)
            )
    return sorted(timetable, key=lambda entry: entry[0])


def replay(
    timetable: Iterable[tuple[float, OutgoingPhoto]], speed: float | None
) -> Iterator[OutgoingPhoto]:
    """Yield each photo when it is due at `speed` times real time, or at once if that is None."""
    started = time.monotonic()
    for due_s, photo in timetable:
        if speed:
            time.sleep(max(0.0, started + due_s / speed - time.monotonic()))
        yield photo
