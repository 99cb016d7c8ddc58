"""Read the tags of each photo that is to be sent, and build its envelope."""

import math
import os
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePath
from typing import NamedTuple

from ripemap_common.errors import BadPhotoError
from ripemap_producers.file_access import UnreadableError
from ripemap_producers.logs.pose_lookup import ASSUMED_YAW, PoseLookup, has_assumed_yaw
from ripemap_producers.source_files import SourceFile
from ripemap_schemas.envelope import Envelope
from ripemap_schemas.photo import PhotoTags
from ripemap_schemas.tags.reading import read_tags

FETCHED_AT_ONCE = 16


class OutgoingPhoto(NamedTuple):
    """A photo that is about to be sent. Its bytes are read only when `read` is called."""

    envelope: Envelope
    """It has a `problem` if the photo has no position, and then its bytes are not sent."""
    tags: PhotoTags | None
    """The photo's own tags, filled in from the envelope."""
    drone: str
    read: Callable[[], bytes]
    url: str | None = None
    unreadable: str | None = None
    """Why it has no tags. It is sent all the same, so that the atlas lists it."""
    failure: str | None = None
    """Why its file could not be read. That is not the photo's fault, and it is not sent."""

    @property
    def clock_s(self) -> float:
        """Give the time by which to sort the photo; infinite if it has none, so it goes last."""
        return math.inf if self.tags is None or self.tags.clock_s is None else self.tags.clock_s


class EnvelopeBuilder(NamedTuple):
    """Makes an `OutgoingPhoto` of each file, from its tags, the logs and the user's options.

    `envelope` holds what the user said of all the photos, such as their orchard.
    """

    envelope: Envelope = Envelope()
    drone: str | None = None
    pose_lookup: PoseLookup | None = None

    def outgoing_photo(self, entry: SourceFile) -> OutgoingPhoto:
        """Read a photo's tags and find its pose. Raises `UnreadableError` if its file fails."""
        envelope = self.envelope.model_copy(update={"name": entry.name})
        tags, unreadable = None, None
        notes: list[str] = []
        try:
            with entry.open() as stream:
                if self.pose_lookup:
                    envelope, notes = self._add_logged_pose(
                        self.pose_lookup, envelope, read_tags(stream)
                    )
                    stream.seek(0)
                tags = read_tags(stream, envelope)
        except BadPhotoError as error:
            unreadable = str(error)
        if tags and notes:
            tags = tags.model_copy(update={"notes": tags.notes + notes})
        drone = self.drone or (tags.drone if tags else "unknown")
        return OutgoingPhoto(envelope, tags, drone, entry.read, entry.url, unreadable)

    def failed(self, name: str, cause: str) -> OutgoingPhoto:
        """Make a placeholder for a file or folder that could not be read."""

        def read() -> bytes:
            raise UnreadableError(cause.removeprefix("cannot be read: "))

        envelope = self.envelope.model_copy(update={"name": name})
        return OutgoingPhoto(
            envelope, None, self.drone or "unknown", read, unreadable=cause, failure=cause
        )

    def outgoing_photos(self, entries: Sequence[SourceFile]) -> list[OutgoingPhoto]:
        """Describe each file. Once a card or a store is gone, it is not asked again."""
        lost_folders: dict[str, str] = {}

        def describe(entry: SourceFile) -> OutgoingPhoto:
            if cause := lost_folders.get(folder := os.path.split(entry.name)[0]):
                return self.failed(entry.name, cause)
            try:
                return self.outgoing_photo(entry)
            except UnreadableError as error:
                if error.with_its_folder:
                    lost_folders[folder] = str(error)
                return self.failed(entry.name, str(error))

        if all(isinstance(entry.place, PurePath) for entry in entries):
            return list(map(describe, entries))
        with ThreadPoolExecutor(FETCHED_AT_ONCE) as threads:
            return list(threads.map(describe, entries))

    @staticmethod
    def _add_logged_pose(
        pose_lookup: PoseLookup, envelope: Envelope, tags: PhotoTags
    ) -> tuple[Envelope, list[str]]:
        """Give the envelope with the logs' pose in it, and any doubts about that pose."""
        try:
            logged = pose_lookup.pose_of(envelope.name or "", tags)
        except BadPhotoError as error:
            if tags.pose.lon is None:
                return envelope.model_copy(update={"problem": str(error)[:4096]}), []
            warnings.warn(f"{envelope.name}: {error}; its own position is used", stacklevel=1)
            return envelope, []
        if tags.pose.rank > logged.rank:
            pose = logged.filled_from(envelope.pose)
        else:
            pose = logged.filled_from(tags.pose).filled_from(envelope.pose)
            pose = pose.model_copy(update={"sigma_m": logged.sigma_m})
        return envelope.model_copy(update={"pose": pose}), [ASSUMED_YAW] * has_assumed_yaw(logged)
