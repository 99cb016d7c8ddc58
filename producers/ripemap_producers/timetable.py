"""Put photos in the order in which they were taken, and replay them at that pace."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ripemap_common.limits import LONGEST_KEY
from ripemap_producers.outgoing import OutgoingPhoto

LONGEST_REPLAYED_PAUSE_S = 600
Timetable = list[tuple[float, OutgoingPhoto]]
"""Seconds from the start of the replay, in order."""


def timetable_of(shots: Iterable[OutgoingPhoto]) -> Timetable:
    """Pauses between flights are left out."""
    timetable, due_s, previous_s = [], 0.0, -math.inf
    for shot in sorted(shots, key=lambda shot: shot.clock_s):
        if (pause := shot.clock_s - previous_s) <= LONGEST_REPLAYED_PAUSE_S:
            due_s += pause
        previous_s = shot.clock_s
        timetable.append((due_s, shot))
    return timetable


def swarm_timetable(flights: Sequence[Sequence[OutgoingPhoto]]) -> Timetable:
    """All take off at once. Flights of one camera become drones of their own."""
    uses = Counter(drone for shots in flights for drone in {shot.drone for shot in shots})
    timetable = []
    for number, shots in enumerate(flights, 1):
        for due_s, shot in timetable_of(shots):
            renamed = f"{shot.drone[: LONGEST_KEY - 10]} #{number}"
            timetable.append(
                (due_s, shot._replace(drone=renamed) if uses[shot.drone] > 1 else shot)
            )
    return sorted(timetable, key=lambda entry: entry[0])


def replay(
    timetable: Iterable[tuple[float, OutgoingPhoto]], speed: float | None
) -> Iterator[OutgoingPhoto]:
    """At `speed` times real time, or else at once."""
    started = time.monotonic()
    for due_s, shot in timetable:
        if speed:
            time.sleep(max(0.0, started + due_s / speed - time.monotonic()))
        yield shot
