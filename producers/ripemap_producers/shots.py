"""Photos that are to be sent, each with its envelope, in the order in which they were taken."""

import math
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePath
from typing import NamedTuple

from ripemap_producers.listing import Entry
from ripemap_producers.logs.posing import Poser
from ripemap_schemas.envelope import Envelope
from ripemap_schemas.errors import BadPhotoError
from ripemap_schemas.limits import LONGEST_KEY
from ripemap_schemas.photo import PhotoTags
from ripemap_schemas.tags import read_tags

LONGEST_REPLAYED_PAUSE_S = 600
FETCHED_AT_ONCE = 16


class Shot(NamedTuple):
    envelope: Envelope
    """It has a `problem` if the photo cannot be placed."""
    tags: PhotoTags | None
    """With what the envelope adds."""
    drone: str
    read: Callable[[], bytes]
    url: str | None = None
    unreadable: str | None = None
    """Why it has no tags. It is sent all the same, so that the atlas lists it."""

    @property
    def clock_s(self) -> float:
        """Infinite for a photo without a time, which then goes last."""
        return math.inf if self.tags is None or self.tags.clock_s is None else self.tags.clock_s


class Describer(NamedTuple):
    """What the user said of all the photos."""

    envelope: Envelope = Envelope()
    drone: str | None = None
    poser: Poser | None = None

    def shot_of(self, entry: Entry) -> Shot:
        envelope, tags, unreadable = (
            self.envelope.model_copy(update={"name": entry.name}),
            None,
            None,
        )
        try:
            with entry.open() as stream:
                if self.poser:
                    envelope = self._posed(self.poser, envelope, read_tags(stream))
                    stream.seek(0)
                tags = read_tags(stream, envelope)
        except BadPhotoError as error:
            unreadable = str(error)
        drone = self.drone or (tags.drone if tags else "unknown")
        return Shot(envelope, tags, drone, entry.read, entry.url, unreadable)

    def shots_of(self, entries: Sequence[Entry]) -> list[Shot]:
        if all(isinstance(entry.place, PurePath) for entry in entries):
            return list(map(self.shot_of, entries))
        with ThreadPoolExecutor(FETCHED_AT_ONCE) as threads:
            return list(threads.map(self.shot_of, entries))

    @staticmethod
    def _posed(poser: Poser, envelope: Envelope, tags: PhotoTags) -> Envelope:
        try:
            logged = poser.pose_of(envelope.name or "", tags)
        except BadPhotoError as error:
            if tags.pose.lon is None:
                return envelope.model_copy(update={"problem": str(error)[:4096]})
            warnings.warn(f"{envelope.name}: {error}; its own position is used", stacklevel=1)
            return envelope
        if tags.pose.rank > logged.rank:
            return envelope.model_copy(update={"pose": logged.filled_from(envelope.pose)})
        pose = logged.filled_from(tags.pose).filled_from(envelope.pose)
        return envelope.model_copy(
            update={"pose": pose.model_copy(update={"sigma_m": logged.sigma_m})}
        )


Timetable = list[tuple[float, Shot]]
"""Seconds from the start of the replay, in order."""


def timetable_of(shots: Iterable[Shot]) -> Timetable:
    """Pauses between flights are left out."""
    timetable, due_s, previous_s = [], 0.0, -math.inf
    for shot in sorted(shots, key=lambda shot: shot.clock_s):
        if (pause := shot.clock_s - previous_s) <= LONGEST_REPLAYED_PAUSE_S:
            due_s += pause
        previous_s = shot.clock_s
        timetable.append((due_s, shot))
    return timetable


def swarm_timetable(flights: Sequence[Sequence[Shot]]) -> Timetable:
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


def replay(timetable: Timetable, speed: float | None) -> Iterator[Shot]:
    """At `speed` times real time, or else at once."""
    started = time.monotonic()
    for due_s, shot in timetable:
        if speed:
            time.sleep(max(0.0, started + due_s / speed - time.monotonic()))
        yield shot
